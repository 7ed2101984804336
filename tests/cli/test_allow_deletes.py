import pytest

from tests.support.clusters import fake_in_ci


@fake_in_ci
@pytest.mark.parametrize("command", [["backfill"], ["resync"], ["check", "--repair"]], ids=lambda words: words[0])
def test_a_mass_delete_exits_1_until_it_is_allowed(shop, live_jobs, source, target, command):
    target.run("DELETE FROM orders")
    shop("deploy", "shop.yaml")
    shop("wait", "shop.yaml")
    target.run("INSERT INTO orders (id) VALUES " + ", ".join(f"({key})" for key in range(100, 200)))

    assert "`--allow-deletes 100`" in shop(*command, "shop.yaml", code=1).stderr
    assert (target.rows("SELECT COUNT(*) FROM orders"), len(live_jobs())) == ([(120,)], 1)

    shop(*command, "shop.yaml", "--allow-deletes", "100")
    assert target.rows("SELECT * FROM orders") == source.rows("SELECT * FROM orders")


def test_it_is_no_option_of_a_plain_check(flinkcdc):
    assert "needs --repair" in flinkcdc("check", "shop.yaml", "--allow-deletes", "5", code=2).stderr
