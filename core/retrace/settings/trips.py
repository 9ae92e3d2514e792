"""The columns of trips, and the settings of the jobs on them."""

from dataclasses import dataclass

from retrace.settings.base import Settings, column, setting

ORDERS = {"lon-lat": "Longitude first", "lat-lon": "Latitude first"}
COORDINATES = {"wgs84": "WGS-84 (GPS)", "gcj02": "GCJ-02 (Chinese maps)"}
POSITION_UNITS = {
    "e5": "Five decimals",
    "e6": "Six decimals",
    "e7": "Seven decimals",
    "semicircles": "Semicircles",
}
DISTANCE_UNITS = {"km": "Kilometres", "mi": "Miles", "m": "Metres"}
DURATION_UNITS = {"s": "Seconds", "min": "Minutes", "h": "Hours", "ms": "Milliseconds"}
PICKUP = (
    "pickup start origin from source begin pickuplocation pickupcentroid startlocation 上车 起点"
)
DROPOFF = (
    "dropoff end destination dest to drop delivery dropofflocation dropoffcentroid endlocation "
    "下车 终点"
)
LON, LAT = "lon lng long longitude x 经度", "lat latitude y 纬度"
SCALES = "e5 e6 e7 deg degrees micro microdeg microdegrees semicircles"


def _joined(firsts: str, seconds: str) -> str:
    """The headers that consist of one word of each list, in either order."""
    return " ".join(f"{a}{b} {b}{a}" for a in firsts.split() for b in seconds.split())


@dataclass(frozen=True)
class TripColumns(Settings):
    """Which column of a table of trips plays which role, and how positions are written."""

    id: str | None = column(
        "Trip id",
        "tripid trip orderid order rideid ride trajectoryid trajid trackid track "
        "journeyid bookingid tripnumber tripno ordernumber orderno 订单号 订单编号 订单id 行程号 "
        "行程id id 编号",
    )
    driver: str | None = column(
        "Driver",
        "driverid driver taxiid taxi vehicleid vehicle cabid cab carid medallion plate "
        "licenseplate platenumber plateno vehiclenum vehicleno 司机 司机id 司机编号 "
        "车牌号 车牌 车牌号码 车辆id 车辆编号 deviceid device did imei tracker 设备号",
    )
    rider: str | None = column("Rider", "riderid rider passengerid customerid customer 乘客 乘客id")
    route: str | None = column(
        "Route",
        "polyline trippolyline route trace path trajectory coordinates geometry geom wkt 轨迹",
    )
    lon: str | None = column(
        "Longitude",
        "lon lng long longitude lons lngs longitudes gpslon 经度 x gpslongitude gpslng "
        f"positionlong easting {_joined('lon lng long longitude', SCALES)}",
    )
    lat: str | None = column(
        "Latitude",
        "lat latitude lats latitudes gpslat 纬度 y gpslatitude "
        f"positionlat northing {_joined('lat latitude', SCALES)}",
    )
    fix_times: str | None = column(
        "Fix times", "t times timestamps seconds offsets coordtimes elapsed elapseds elapsedseconds"
    )
    time: str | None = column(
        "Start or fix time",
        "timestamp time datetime gpstime fixtime recordedat trackedat ts epoch 时间 定位时间 "
        "starttime startedat start pickuptime pickupdatetime 开始时间 上车时间",
    )
    day: str | None = column("Date, if apart", "date day gpsdate startdate pickupdate 日期")
    end_time: str | None = column(
        "End time", "endtime endedat finishedat end dropofftime dropoffdatetime 结束时间 下车时间"
    )
    fare: str | None = column("Fare", "fare fareamount amount price total totalamount 金额 车费")
    occupied: str | None = column(
        "Occupied",
        "occupied occupancy hired openstatus passengerstatus status state 载客状态 载客 状态",
    )
    pickup_lon: str | None = column("Pick-up longitude", _joined(PICKUP, LON))
    pickup_lat: str | None = column("Pick-up latitude", _joined(PICKUP, LAT))
    dropoff_lon: str | None = column("Drop-off longitude", _joined(DROPOFF, LON))
    dropoff_lat: str | None = column("Drop-off latitude", _joined(DROPOFF, LAT))
    distance: str | None = column(
        "Billed distance",
        " ".join(
            f"{name}{unit}"
            for name in (
                "billeddistance",
                "metereddistance",
                "meterdistance",
                "tripdistance",
                "distance",
            )
            for unit in ("", "km", "m", "mi", "miles", "meters", "metres")
        )
        + " billedkm billedm billedmiles meterkm tripkm tripmiles km miles mileage dist"
        + " 计费里程 里程",
    )
    duration: str | None = column(
        "Billed duration",
        " ".join(
            f"{name}{unit}"
            for name in (
                "billedduration",
                "billedtime",
                "meteredduration",
                "tripduration",
                "duration",
            )
            for unit in ("", "s", "sec", "secs", "seconds", "min", "mins", "minutes", "ms")
        )
        + " billeds billedseconds billedmin billedminutes triptimeinsecs tripseconds tripminutes "
        "triptime timefrompickuptoarrival 计费时长 时长",
    )
    tariff: str | None = column(
        "Tariff",
        "tariff ratecode ratecodeid product producttype servicetype ridetype vehicletype 车型",
    )
    surge: str | None = column("Surge multiplier", "surgemultiplier surgefactor surge 动态倍数")
    bonus: str | None = column("Bonus", "bonus bonusamount incentive incentives subsidy 奖励 补贴")
    device: str | None = column("Device", "deviceid device imei androidid phoneid 设备号 设备id")
    accuracy: str | None = column(
        "GPS accuracy",
        "accuracy accuracym accuracyinmeters horizontalaccuracy gpsaccuracy hacc 精度 定位精度",
    )
    altitude: str | None = column(
        "Altitude",
        "altitude altitudem altitudeinmeters alt altm altft elevation ele gpsaltitude 海拔 高度",
    )
    speed: str | None = column(
        "Reported speed",
        "speed reportedspeed gpsspeed speedms speedmps speedkmh speedkph speedmph 速度",
    )
    mock: str | None = column(
        "Mock-location flag",
        "mock ismock mocked ismocked mockflag mocklocation ismocklocation isfrommockprovider "
        "frommockprovider issimulatedbysoftware 模拟定位",
    )
    order: str | None = setting(None, "The two numbers of a point", choices=ORDERS)
    coordinates: str | None = setting(
        None, "Coordinates", "gcj02 for those of Chinese maps.", choices=COORDINATES
    )
    crs: str | None = setting(
        None, "Coordinate system", "Such as EPSG:3857, for positions that are not in degrees."
    )
    position_unit: str | None = setting(
        None, "Unit of whole-number positions and encoded polylines", choices=POSITION_UNITS
    )
    fix_every: float | None = setting(
        None, "Seconds between fixes, if a route has no times", low=0.001, high=3600
    )
    distance_unit: str | None = setting(None, "Unit of billed distances", choices=DISTANCE_UNITS)
    duration_unit: str | None = setting(None, "Unit of billed durations", choices=DURATION_UNITS)


@dataclass(frozen=True)
class ScanSettings(Settings):
    """How far back a scan looks, and whether the fleet keeps its trips."""

    history_days: int = setting(30, "Days of earlier trips to check", low=0, high=3650)
    dry_run: bool = setting(False, "Dry run", "Judge the trips, and store nothing.")
    block_bytes: int = 128 * 2**20
    """One task of the search holds at most this many bytes of traces from one area."""


@dataclass(frozen=True)
class RetentionSettings(Settings):
    """For how long a fleet keeps its trips and payments."""

    days: int = setting(0, "Days to keep", "0 keeps them for ever.", low=0, high=36_500)


@dataclass(frozen=True)
class Grid(Settings):
    """The map cells by which two routes are compared."""

    cell_m: float = setting(200.0, "Cell size (m)", option="cell", low=10, high=10_000)
    directed: bool = setting(
        True, "Only trips that go the same way", "Ignore the way of travel.", option="undirected"
    )


@dataclass(frozen=True)
class DemoSettings(Settings):
    """A simulated city, and the share of its trips that are replays."""

    trips: int = setting(6_000, "Trips", "How many.", low=100, high=10_000_000)
    seed: int = setting(0, "Seed", "Another seed gives another city.", low=0)
    fix_every_s: int = setting(15, "Seconds between fixes", option="fix-every", low=1, high=60)
    replay_share: float = 0.01
