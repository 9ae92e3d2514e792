"""The columns of a log of interactions, and the recommender's settings."""

from collections.abc import Sequence
from dataclasses import dataclass

from retrace.errors import SettingError
from retrace.settings.base import Settings, column, setting

MOST_CANDIDATES = 1_000
PAIRS_IN_ALL, FEWEST_CANDIDATES = 20_000_000, 200
AIMS = {"any": "What users take at any time", "next": "What users take next"}
USER_IDS = (
    "userid user customerid customer memberid member visitorid visitor clientid accountid "
    "reviewerid readerid viewerid personid uid username sessionid 用户id 用户 用户编号 客户id 客户"
)
ITEM_IDS = (
    "itemid item movieid productid bookid videoid articleid songid trackid contentid newsid "
    "offerid appid sku asin isbn stockcode iid 物品id 商品id 商品编号 电影id 视频id"
)
TITLES = (
    "title itemtitle movietitle booktitle itemname productname moviename movie film product book "
    "video song 标题 商品名称 电影名称 名称 电影 商品 物品"
)
CATEGORIES = "categories category genres genre tags 类别 分类 类型 标签"
ATTRIBUTES = (
    "gender sex age agegroup occupation job hobby income city country region "
    "性别 年龄 职业 爱好 收入 城市"
)


@dataclass(frozen=True)
class InteractionColumns(Settings):
    """Which column of the log, and of the files of users and items, plays which role."""

    user: str | None = column("User id", USER_IDS)
    item: str | None = column("Item id", ITEM_IDS)
    label: str | None = column(
        "Click (0 or 1)",
        "click clicked isclick isclicked interested interest liked like label converted "
        "purchased bought watched target clk y 点击 是否点击 感兴趣 是否感兴趣",
    )
    rating: str | None = column("Rating", "rating bookrating stars score overall 评分")
    time: str | None = column(
        "Time",
        "timestamp time datetime eventtime createdat clickedat ratedat invoicedate "
        "orderdate ts date 时间 日期",
    )
    title: str | None = column("Title", TITLES)
    category: str | None = column("Categories", CATEGORIES)
    users_id: str | None = column("Id in the users' file", f"{USER_IDS} id 编号")
    items_id: str | None = column("Id in the items' file", f"{ITEM_IDS} id 编号")
    items_title: str | None = column("Title in the items' file", f"{TITLES} name description")
    items_category: str | None = column("Categories in the items' file", CATEGORIES)
    attribute: Sequence[str] = setting((), "Attributes of users")
    liked_from: float | None = setting(None, "Lowest rating that counts as a like")


ROLES = InteractionColumns.roles()
USER_ROLES = {name: role for name, role in ROLES.items() if name.startswith("users_")}
ITEM_ROLES = {name: role for name, role in ROLES.items() if name.startswith("items_")}
LOG_ROLES = {name: role for name, role in ROLES.items() if name not in USER_ROLES | ITEM_ROLES}


@dataclass(frozen=True)
class RecommendSettings(Settings):
    """How long the lists are, and what they predict."""

    top: int = setting(10, "Items for each user", low=1, high=MOST_CANDIDATES)
    candidates: int | None = setting(
        None,
        "Candidates",
        "For each user: 1,000, and fewer from 20,000 users on.",
        low=1,
        high=MOST_CANDIDATES,
    )
    aim: str = setting("any", "Predict", "What users take at any time, or next.", choices=AIMS)
    seed: int = setting(0, "Seed", "It decides which rows are held out.", low=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.candidates and self.top > self.candidates:
            raise SettingError("`top` cannot be more than `candidates`.")

    def candidates_for(self, users: int) -> int:
        """Unless set, a large audience gets fewer each, which bounds the job's time."""
        affordable = max(PAIRS_IN_ALL // users, FEWEST_CANDIDATES, 2 * self.top)
        return self.candidates or min(MOST_CANDIDATES, affordable)
