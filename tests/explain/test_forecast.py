from muster.engine.events import Gone
from muster.explain.forecast import Prediction, forecast
from muster.explain.loading import load_engine
from muster.sandbox.objects import gang, nodes, pod, pod_group, priority_class, queue
from tests.explain.builders import NOW, engine, key, on_nodes, snapshot
from tests.world import configuration


def test_a_waiting_gang_has_its_refusal_its_holders_and_its_place_in_line():
    running = on_nodes(gang("incumbent", 3, gpu=4), "node-0", "node-1")
    forecasts = forecast(engine(nodes(2, gpu=8), running, gang("first", 2, gpu=4), gang("second", 2, gpu=4)), NOW)
    assert list(forecasts) == [key("first"), key("second")]
    second = forecasts[key("second")]
    assert (second.prediction, second.ahead, second.line) == (Prediction.WAITS, 1, 2)
    assert (second.refusal.asked, second.refusal.free) == (8, 4)
    assert "held by incumbent (12)" in second.refusal.message()


def test_a_gang_that_would_be_placed_is_no_holder_without_that_being_said():
    forecasts = forecast(engine(nodes(1, gpu=8), gang("first", 1, gpu=8), gang("second", 1, gpu=8)), NOW)
    first, second = forecasts.values()
    assert (first.prediction, first.bound, first.placement) == (Prediction.PLACED, 0, {"first-0": "node-0"})
    assert [each.hypothetical for each in second.holders] == [True]
    assert "first, which would go first (8)" in second.refusal.message()


def test_a_group_without_pods_would_be_admitted():
    forecasts = forecast(engine(nodes(1), pod_group("spark", minResources={"cpu": "1"})), NOW)
    assert forecasts[key("spark")].prediction is Prediction.ADMITTED


def test_an_overdue_gang_has_a_reservation_and_an_estimated_start():
    running = on_nodes(gang("short", 1, cpu=3, spec={"activeDeadlineSeconds": 3600}), "node-0")
    predicted = forecast(engine(nodes(1), running, gang("large", 1, cpu=4), age=600), NOW)[key("large")]
    assert predicted.reserved == ("node-0",)
    assert predicted.estimated_start == NOW - 598 + 3600


def test_a_forecast_leaves_the_engine_as_it_was_and_follows_later_events():
    low = on_nodes(gang("low", 2, cpu=4), "node-0", "node-1")
    work = gang("fits", 1, memory="1Gi"), gang("high", 1, cpu=4, priority="high"), gang("last", 2, cpu=4)
    subject = engine(nodes(2), priority_class("high", 9), low, *work, config=configuration("preempt"))
    before = dict(subject.ledger.entries)
    first = forecast(subject, NOW)
    assert first[key("high")].prediction is Prediction.EVICTS
    assert subject.ledger.entries == before
    assert forecast(subject, NOW) == first
    for entry in list(subject.ledger.gangs[key("low")].members()):
        subject.apply(Gone(entry.pod.ref), NOW)
    assert forecast(subject, NOW)[key("high")].prediction is Prediction.PLACED


def test_gangs_beyond_a_capability_say_so_as_the_daemon_does():
    work = gang("a", 1, queue="q", cpu=8), gang("b", 1, queue="q", cpu=8)
    forecasts = forecast(engine(nodes(1), queue("q", capability={"cpu": 10}), *work), NOW)
    assert [each.refusal.rule for each in forecasts.values()] == ["no-node", "capability"]


def test_more_gangs_than_one_session_serves_are_all_judged():
    forecasts = forecast(engine(nodes(1), [pod(f"p-{i}", cpu=5 + i) for i in range(700)]), NOW)
    assert sum(each.refusal is not None for each in forecasts.values()) == 700


def test_a_plugin_of_someone_elses_is_left_out_and_the_rest_is_kept():
    loaded = load_engine(snapshot(config=configuration("preempt", "capacity", "name: homegrown", "name: tdm")))
    profile = loaded.engine.profile
    assert "preempt" in profile.actions
    assert profile.tiers.has("capacity")
    assert "homegrown" in loaded.notes[0]
    assert "tdm" in loaded.notes[1]
