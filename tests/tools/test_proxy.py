import pytest
from yarl import URL

from tools.proxy import proxy_for


@pytest.mark.parametrize(
    ("url", "exempt", "proxied"),
    [
        ("https://localhost:8443", "elsewhere", True),
        ("http://localhost:8443", "elsewhere", False),
        ("https://localhost:8443", "elsewhere, localhost", False),
        ("https://localhost:8443", "localhost:8443", False),
        ("https://localhost:8443", "localhost:9000", True),
        ("https://127.0.0.9", "elsewhere, 127.0.0.0/24", False),
        ("https://127.0.1.9", "127.0.0.0/24", True),
        ("https://[::1]:8443", "::1", False),
    ],
)
def test_https_is_proxied_unless_its_host_port_or_network_is_exempt(url, exempt, proxied, monkeypatch):
    monkeypatch.setenv("https_proxy", "127.0.0.1:3128")
    monkeypatch.setenv("no_proxy", exempt)
    assert proxy_for(URL(url)) == ("http://127.0.0.1:3128" if proxied else None)
