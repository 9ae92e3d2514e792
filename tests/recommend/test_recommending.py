from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from retrace.arrays.tables import replaced
from retrace.cli import main
from retrace.errors import RetraceError
from retrace.io.raw import RawTable
from retrace.recommend.folds import folds_of
from retrace.recommend.reading import Reading, read_log
from retrace.recommend.rules import Rule, read_rules, rules_table
from retrace.recommend.run import apply_rules, recommend_all
from retrace.recommend.training import train
from retrace.settings.recommend import RecommendSettings


def quietly(*_):
    pass


def log_of(**columns):
    return read_log(RawTable.of("log", pa.table(columns)), None, None, Reading())


def categories_of(run, lists):
    items = run.recommender.items.to_pandas().set_index("id")
    return [names[0] for names in items["categories"][lists["item_id"].to_pylist()]]


def under(run, *rules):
    return replace(run.recommender, rules=rules)


def test_everyone_gets_unseen_items_with_the_most_probable_first(video_run):
    lists, users = video_run.recommendations().to_pandas(), video_run.users
    assert lists["user_id"].tolist() == np.repeat(users.ids.to_pylist(), 10).tolist()
    assert lists["rank"].tolist() == list(range(1, 11)) * len(users)
    probability = lists["probability"].to_numpy().reshape(-1, 10)
    assert (np.diff(probability) <= 0).all()
    assert 0 < probability.min() < probability.max() < 1
    seen = users.ids.take(users.owner), video_run.recommender.items["id"].take(users.item)
    offered = set(zip(lists["user_id"], lists["item_id"], strict=True))
    assert len(offered) == len(lists)
    assert not offered & set(zip(*(ids.to_pylist() for ids in seen), strict=True))
    assert lists["reason"].notna().all()


def test_the_stored_model_gives_one_user_what_spark_gave_them(video_run):
    everyone = video_run.recommendations()
    for position in (0, 57, 299):
        alone = video_run.recommender.recommend(video_run.users.one(position), 10)
        pd.testing.assert_frame_equal(
            alone.to_pandas(), everyone.slice(10 * position, 10).to_pandas()
        )


def test_lists_of_another_length_are_those_that_each_user_sees(video_run):
    for top, only_new in ((3, False), (15, False), (5, True)):
        shown = video_run.recommender.recommend(video_run.users, top, only_new)
        assert video_run.recommendations(top, only_new).to_pylist() == shown.to_pylist()


def test_items_with_one_title_count_as_one(video_run):
    items, users = video_run.recommender.items, video_run.users
    titles = np.array([f"Film {number // 3}" for number in range(len(items))])
    spelled = np.where(np.arange(len(items)) % 2, titles, np.char.upper(titles))
    recommender = replace(video_run.recommender, items=replaced(items, title=spelled))
    lists = recommender.recommend(users, 10).to_pandas()
    offered = set(zip(lists.user_id, lists.title.str.capitalize(), strict=True))
    assert len(offered) == len(lists) == 10 * len(users)
    assert not offered & set(
        zip(users.ids.take(users.owner).to_pylist(), titles[users.item], strict=True)
    )


def test_ratings_that_count_as_likes_are_never_called_clicks(video_log, engine, workspace):
    users = video_log.users
    stars = np.where(users.item % 3 == 0, 5, 2)
    raw = RawTable.of("log", pa.table({"user": users.owner, "item": users.item, "rating": stars}))
    log = read_log(raw, None, None, Reading(liked_from=4))
    run = recommend_all(log, (), RecommendSettings(candidates=50), engine, workspace, quietly)
    said = " ".join([log.summary, run.meaning, *run.recommendations()["reason"].to_pylist()])
    assert "click" not in said.lower()
    assert "Highly rated" in said
    assert "a rating of 4 or more" in said


def test_it_beats_popularity_on_held_out_users(video_run):
    ours, popular = video_run.evaluation["model"], video_run.evaluation["popularity"]
    assert all(ours[name] > popular[name] for name in ours)
    assert ours["nDCG"] > 1.5 * popular["nDCG"]


def test_stage_one_never_sees_what_it_is_asked_about(video_log):
    users = video_log.users
    for fold in folds_of(users, len(video_log.items), video_log.shape, "next", seed=0):
        assert not (fold.history & fold.hidden).any()
        assert fold.hidden[users.steps_back == 0].all()


def test_a_new_user_gets_what_users_like_them_chose(video_run, video_log):
    users, items = video_log.users, video_log.items.to_pandas()
    gender = np.array(users.attributes["gender"].to_pylist())[users.owner]
    by_women = pd.Series(gender == "woman").groupby(items["id"].to_numpy()[users.item]).mean()
    shares = {}
    for described in ("woman", "man"):
        lists = video_run.recommender.recommend(video_run.described({"gender": described}), 10)
        shares[described] = by_women[lists["item_id"].to_pylist()].mean()
    assert shares["woman"] > shares["man"] + 0.05


def test_new_items_are_offered_to_those_who_chose_such_titles(video_run):
    recommender = video_run.recommender
    users = video_run.users.take(np.flatnonzero(video_run.users.sizes))
    themes = recommender.items.to_pandas().set_index("id")["title"].str.split().str[2]
    lists = recommender.recommend(users, 1, only_new=True).to_pandas()
    owners = users.ids.take(users.owner).to_pylist()
    shares = pd.crosstab(np.array(owners), themes.to_numpy()[users.item], normalize="index")
    offered = [
        shares.loc[user, themes[item]] for user, item in lists[["user_id", "item_id"]].values
    ]
    assert np.mean(offered) > 3 * shares.to_numpy().mean()
    assert lists["reason"].str.startswith("New").all()
    assert len(recommender.recommend(video_run.described({"gender": "man"}), 1, only_new=True))


def test_rules_add_keep_and_forbid_categories(video_run):
    teenager = video_run.described({"age": 16, "gender": "man"})
    rules = Rule("age", "13-17", "only", "horror, Sport"), Rule("gender", "Man", "never", "Horror")
    assert set(categories_of(video_run, under(video_run, *rules).recommend(teenager, 10))) == {
        "Sport"
    }
    funnel = under(video_run, Rule("age", "<18", "add", "Music")).funnel(teenager)
    assert (funnel.by_source["Rules"], sum(funnel.by_source.values())) == (40, 200)
    assert (
        under(video_run, Rule("age", "18+", "add", "Music")).funnel(teenager).by_source["Rules"]
        == 0
    )


def test_rules_that_leave_nothing_give_empty_lists_and_are_counted(video_run, engine, workspace):
    rules = Rule("gender", "man", "only", "Sport"), Rule("", "", "never", "Sport")
    run = apply_rules(video_run, rules, engine, workspace, quietly)
    men = video_run.users.attributes["gender"].to_pylist().count("man")
    assert run.stored.metadata["short"] == men
    assert "Sport" not in categories_of(run, run.recommendations())
    assert not len(run.recommender.recommend(run.described({"gender": "man"}), 10))


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (Rule("age", "young", "add", "Sport"), "not a number or a range"),
        (Rule("age", "24-18", "add", "Sport"), "not a number or a range"),
        (Rule("height", "2", "add", "Sport"), "no column 'height'"),
        (Rule("gender", "men", "add", "Sport"), "no gender men"),
        (Rule("age", "<18", "never", "Horor"), "no category Horor"),
        (Rule("age", "<18", "ban", "Horror"), "effect must be"),
        (Rule("", "<18", "never", "Horror"), "an attribute with values"),
    ],
)
def test_a_slip_in_a_rule_is_refused(video_log, rule, message):
    with pytest.raises(RetraceError, match=f"Rule 1: .*{message}"):
        read_rules(rules_table([rule]), video_log.users, video_log.items)


def test_click_probabilities_are_the_click_rates_of_each_segment():
    random = np.random.default_rng(0)
    gender, item = random.integers(2, size=8_000), random.integers(6, size=8_000)
    rates = np.array([[0.6, 0.4, 0.3, 0.2, 0.1, 0.05], [0.05, 0.1, 0.2, 0.3, 0.4, 0.6]])
    clicks = random.random(8_000) < rates[gender, item]
    log = log_of(gender=np.array(["f", "m"])[gender], item=item, click=clicks)
    recommender, evaluation = train(log, RecommendSettings(), quietly)
    lists = recommender.recommend(log.audience, 6).sort_by(
        [("user_id", "ascending"), ("item_id", "ascending")]
    )
    assert lists["rank"].to_pylist() == [1, 2, 3, 4, 5, 6, 6, 5, 4, 3, 2, 1]
    assert abs(lists["probability"].to_numpy() - rates.ravel()).mean() < 0.05
    assert evaluation["model"]["AUC"] > evaluation["popularity"]["AUC"] + 0.1


def test_a_table_of_gender_title_and_interest_gives_each_gender_its_own_list(
    tmp_path, engine, capsys
):
    liked = {"man": ["Iron Harbour", "The Long Bet"], "woman": ["Paper Lanterns", "海上花园"]}
    rows = [
        f"{gender},{title},{float(title in liked[gender])}"
        for gender in liked
        for title in liked["man"] + liked["woman"]
    ]
    (tmp_path / "log.csv").write_text("\n".join(["gender,title,interested", *rows]))
    places = ["--workspace", str(tmp_path), "--spark", "local[2]", "--out", str(tmp_path / "o.csv")]
    assert main(["recommend", str(tmp_path / "log.csv"), "--top", "2", *places]) == 0
    lists = pd.read_csv(tmp_path / "o.csv")
    assert lists.groupby("user_id")["item_id"].apply(sorted).to_dict() == liked
    assert "too small" in capsys.readouterr().err


def test_a_tiny_bare_log_follows_what_goes_together(engine, workspace):
    log = log_of(user=list("aabbcddeef"), item=list("pqpqpxyxyx"))
    lists = recommend_all(
        log, (), RecommendSettings(top=1), engine, workspace, quietly
    ).recommendations()
    firsts = dict(zip(lists["user_id"].to_pylist(), lists["item_id"].to_pylist(), strict=True))
    assert (firsts["c"], firsts["f"]) == ("q", "y")


def test_a_log_in_which_everyone_has_everything_is_refused():
    with pytest.raises(RetraceError, match="nothing to learn"):
        train(log_of(user=["a", "b"], item=["p", "p"]), RecommendSettings(), quietly)


@pytest.mark.parametrize("given", [{"top": 0}, {"candidates": 1001}, {"top": 20, "candidates": 10}])
def test_settings_out_of_range_are_refused(given):
    with pytest.raises(RetraceError, match=r"`top`|`candidates`"):
        RecommendSettings(**given)
