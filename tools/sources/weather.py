"""The forecast for a city and a date, from Open-Meteo."""

import re
from typing import Any

from tools.definition import Arguments, Context, Tool, ToolError
from tools.options import ToolOptions
from tools.sources.declared import signature_of
from tools.sources.http import HttpClient, Request
from tools.sources.settings import ApiSettings, WeatherSettings

DAILY = {
    "weather_code": "conditions",
    "temperature_2m_min": "low_celsius",
    "temperature_2m_max": "high_celsius",
    "precipitation_probability_max": "precipitation_chance_percent",
    "precipitation_sum": "precipitation_mm",
    "wind_speed_10m_max": "wind_kmh",
}
WMO_CODES = {
    0: "clear", 1: "mainly clear", 2: "partly cloudy", 3: "overcast", 45: "fog", 48: "freezing fog",
    51: "light drizzle", 53: "drizzle", 55: "dense drizzle",
    56: "light freezing drizzle", 57: "dense freezing drizzle",
    61: "light rain", 63: "rain", 65: "heavy rain", 66: "light freezing rain", 67: "heavy freezing rain",
    71: "light snow", 73: "snow", 75: "heavy snow", 77: "snow grains",
    80: "light showers", 81: "showers", 82: "violent showers",
    85: "light snow showers", 86: "heavy snow showers",
    95: "thunderstorm", 96: "thunderstorm with hail", 99: "thunderstorm with heavy hail",
}  # fmt: skip
PARAMETERS: dict[str, dict[str, Any]] = {
    "city": {
        "description": "The city's name alone, in English: Paris, or Beijing for 北京.",
        "minLength": 2,
        "maxLength": 100,
    },
    "date": {
        "description": "The day, as YYYY-MM-DD, up to 15 days ahead. Leave it out for today.",
        "format": "date",
        "optional": True,
    },
    "country": {
        "description": "A two-letter country code, such as FR, if several cities share the name.",
        "pattern": "^[A-Za-z]{2}$",
        "optional": True,
    },
}
OPTIONS = ToolOptions(
    title="Weather",
    examples=("Will it rain in London tomorrow?", "明天上海天气怎么样？", "北京今天多少度，会下雨吗？"),
    cache_seconds=600,
    shared_cache=True,
)


def weather_tools(settings: WeatherSettings) -> list[Tool]:
    tool = signature_of(PARAMETERS).tool(
        "get_weather",
        description="The weather forecast for one city on one day: temperature, rain and wind. "
        "Not for climate, or for days long past.",
        group="weather",
        read_only=True,
        invoke=OpenMeteo(settings).forecast,
    )
    return [OPTIONS.apply(tool)]


class OpenMeteo:
    def __init__(self, settings: WeatherSettings) -> None:
        key, tier = ({"apikey": settings.key}, "customer-") if settings.key else ({}, "")
        self.forecasts = ApiSettings(url=settings.url or f"https://{tier}api.open-meteo.com", query=key)
        self.places = ApiSettings(
            url=settings.geocoding_url or f"https://{tier}geocoding-api.open-meteo.com", query=key
        )

    async def forecast(self, arguments: Arguments, context: Context) -> dict[str, Any]:
        place = await self._find(arguments["city"], arguments.get("country"))
        day = arguments.get("date")
        query = {"latitude": place["latitude"], "longitude": place["longitude"], "timezone": "auto"}
        query |= {"start_date": day, "end_date": day} if day else {"forecast_days": 1}
        reply = await _get(self.forecasts, "/v1/forecast", query | {"daily": ",".join(DAILY)})
        weather = {ours: reply["daily"][theirs][0] for theirs, ours in DAILY.items()}
        if weather["high_celsius"] is None:
            raise ToolError("Open-Meteo has no forecast for that day.", "not_found")
        names = (place.get(part) for part in ("name", "admin1", "country"))
        return {
            "place": ", ".join(dict.fromkeys(filter(None, names))),
            "date": reply["daily"]["time"][0],
            **weather,
            "conditions": WMO_CODES.get(weather["conditions"], "unknown"),
            "source": "Open-Meteo.com",
        }

    async def _find(self, city: str, country: str | None) -> dict[str, Any]:
        # A name is matched only in the language asked for.
        chinese = re.search("[\u4e00-\u9fff]", city)
        query = {"name": city, "count": 1, "language": "zh" if chinese else "en"}
        query |= {"countryCode": country.upper()} if country else {}
        places: list[dict[str, Any]] = (await _get(self.places, "/v1/search", query)).get("results", [])
        # 北京 finds villages of that name, which have no population on record, and misses the capital.
        if not places or (chinese and not places[0].get("population")):
            raise ToolError(f"No place is called {city}. Try its English name, alone.", "not_found")
        return places[0]


async def _get(api: ApiSettings, path: str, query: dict[str, Any]) -> dict[str, Any]:
    client = HttpClient("Open-Meteo", api)
    try:
        reply = await client.send(Request("GET", path, [(name, str(value)) for name, value in query.items()]))
    finally:
        await client.close()
    if not isinstance(data := reply.json(), dict):
        raise ToolError("Open-Meteo did not answer with JSON. Check the [weather] addresses.", "unavailable")
    return data
