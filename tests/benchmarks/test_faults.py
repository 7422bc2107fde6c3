from tests.benchmarks import faults


async def test_nothing_is_lost_or_repeated_when_the_process_is_killed(tmp_path):
    report = await faults.run(tmp_path, kills=2, seed=1)  # too few for any message to be set aside
    assert {name: cases for name, cases in report.faults.items() if cases} == {}
    assert report.figures["set aside"] == 0
