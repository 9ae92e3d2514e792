"""GeoJSON's features as records. Its driver in GDAL follows links, and drops fixes' times."""

from collections.abc import Sequence
from typing import Any

GEOJSON_TYPES = ("Feature", "LineString", "MultiLineString")


def crs_named_in(document: Any) -> str | None:
    """GeoJSON was allowed other systems than WGS-84 until 2016, and GIS tools still write them."""
    match document:
        case {"crs": {"properties": {"name": str(name)}}}:
            return name
        case {"crs": {"properties": {"code": int(code)}}}:
            return f"EPSG:{code}"
    return None


def feature_records(features: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Lines are trips. Points are fixes, unless they only mark places beside lines."""
    shapes = [feature.get("geometry", feature) for feature in features]
    kinds = [shape.get("type") if isinstance(shape, dict) else None for shape in shapes]
    wanted = ("LineString", "MultiLineString") if "LineString" in str(set(kinds)) else ("Point",)
    records = []
    for feature, shape, kind in zip(features, shapes, kinds, strict=True):
        properties = feature.get("properties")
        record = dict(properties) if isinstance(properties, dict) else {}
        if "id" in feature:
            record.setdefault("id", feature["id"])
        elif "name" in record and kind != "Point":
            record.setdefault("id", record["name"])
        try:
            positions = _positions(shape, record) if kind in wanted else {}
        except (TypeError, LookupError):  # It is set aside later, as having no fixes.
            positions = {}
        records.append(record | {"lon": None, "lat": None} | positions)
    return records


def _positions(shape: dict[str, Any], properties: dict[str, Any]) -> dict[str, Any]:
    points = shape["coordinates"]
    if shape["type"] == "Point":
        return {"lon": points[0], "lat": points[1]}
    times = properties.pop("coordTimes", None)
    times = times or (properties.pop("coordinateProperties", None) or {}).get("times")
    if shape["type"] == "MultiLineString":
        points = [point for line in points for point in line]
        if times and isinstance(times[0], list):
            times = [time for line in times for time in line]
    if not times and points and len(points[0]) == 4:  # After the height, as kepler.gl has it.
        times = [point[3] for point in points]
    lon, lat = ([point[axis] for point in points] for axis in (0, 1))
    return {"lon": lon, "lat": lat} | ({"coordTimes": times} if times else {})
