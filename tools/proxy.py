"""Which proxy, if any, the environment names for an address."""

from urllib.request import getproxies, proxy_bypass

from yarl import URL


def proxy_for(url: URL) -> str | None:
    """Only as a tunnel, which can't read credentials. aiohttp's `trust_env` would send ~/.netrc's too."""
    proxy = getproxies().get("https") if url.scheme == "https" else None
    if not proxy or proxy_bypass(url.host or ""):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
