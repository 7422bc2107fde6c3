import pytest

from tests.tools.sources.conftest import Loaded
from tools.definition import ToolError
from tools.sources.settings import WeatherSettings
from tools.sources.weather import OpenMeteo, weather_tools


@pytest.fixture
def tools(open_meteo):
    settings = WeatherSettings(url=open_meteo.url, geocoding_url=open_meteo.url, key="paid-key")
    return Loaded({tool.name: tool for tool in weather_tools(settings)})


async def test_the_forecast_for_a_city_and_a_day(tools, open_meteo):
    assert await tools("get_weather", city="上海", date="2027-03-01") == {
        "place": "上海, China",
        "date": "2027-03-01",
        "conditions": "rain",
        "low_celsius": 6.5,
        "high_celsius": 11.2,
        "precipitation_chance_percent": 90,
        "precipitation_mm": 14.0,
        "wind_kmh": 18.4,
        "source": "Open-Meteo.com",
    }
    search, forecast = (request.query for request in open_meteo.seen)
    assert search["apikey"] == forecast["apikey"] == "paid-key"
    assert (forecast["latitude"], forecast["longitude"], forecast["timezone"]) == ("31.22", "121.46", "auto")


async def test_today_is_the_citys_own(tools):
    assert (await tools("get_weather", city="Shanghai", country="cn"))["date"] == "2027-01-02"


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"city": "Atlantis"}, "No place is called Atlantis"),
        ({"city": "北京"}, "Try its English name"),
        ({"city": "Shanghai", "country": "US"}, "No place"),
        ({"city": "Shanghai", "date": "tomorrow"}, "YYYY-MM-DD"),
        ({"city": "Shanghai", "date": "2031-01-01"}, "out of allowed range"),
    ],
)
async def test_the_model_is_told_what_to_correct(tools, arguments, complaint):
    with pytest.raises(ToolError, match=complaint):
        await tools("get_weather", **arguments)


def test_a_key_selects_the_customer_hosts():
    paid = OpenMeteo(WeatherSettings(key="paid-key"))
    assert paid.forecasts.url == "https://customer-api.open-meteo.com"
    assert paid.places.url == "https://customer-geocoding-api.open-meteo.com"
