"""Which proxy, if any, the environment names for an address."""

from ipaddress import ip_address, ip_network
from urllib.request import getproxies, proxy_bypass

from yarl import URL


def proxy_for(url: URL) -> str | None:
    """Only as a tunnel, which can't read credentials. aiohttp's `trust_env` would send ~/.netrc's too."""
    proxies, host = getproxies(), url.host or ""
    proxy = proxies.get("https") if url.scheme == "https" else None
    if not proxy or proxy_bypass(f"{host}:{url.port}"):
        return None
    if any(_is_within(host, network) for network in proxies.get("no", "").split(",")):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _is_within(host: str, network: str) -> bool:
    """urllib knows no ranges, such as 10.0.0.0/8."""
    try:
        return ip_address(host) in ip_network(network.strip(), strict=False)
    except ValueError:
        return False
