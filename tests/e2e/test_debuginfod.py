"""Debug files from a debuginfod server."""
import json
import shutil
import socket

import pytest

from support.debug_forms import split_off_debug_file
from support.debuginfod import debuginfod
from support.fleet import configure, drain
from support.programs import build, build_id, line_of, run
from support.waiting import wait_for

pytestmark = pytest.mark.threaded

SOURCE = "symbols.cpp"
LINE = line_of(SOURCE, "return std::malloc")


@pytest.fixture
def program(work):
    """It is stripped, and its debug file is in served/."""
    (work / "served").mkdir()
    split_off_debug_file(shutil.copy(build(SOURCE), work / "shop"), work / "served/shop.debug")
    return work / "shop"


@pytest.fixture
def url(work, program):
    with debuginfod(work / "served", program) as address:
        yield address


def profile(daemon, program, *options):
    daemon.ctl("run", "--sample", "all", *options, "--", program)


def shop_row(daemon, *options):
    rows = daemon.query(*options)["rows"]
    return next(row for row in rows if row["mib"] and row["mib"]["MaxSize"] == 12345)


def has_name(daemon, *options):
    frame = shop_row(daemon, *options)["frames"][0]
    return frame["line"] == LINE and "reserve" in (frame["function"] or "")


def request_for(daemon, program):
    """When the servers may be asked again; 0 if they never were."""
    daemon.query()
    select = "SELECT ask_again_ms FROM modules WHERE build_id = ?"
    return daemon.sql(select, build_id(program))[0][0]


def test_it_is_off_until_set_and_then_improves_stored_frames(new_daemon, program, url, work):
    daemon = new_daemon().start(env={"DEBUGINFOD_URLS": url})
    profile(daemon, program)
    assert not has_name(daemon) and not request_for(daemon, program)
    daemon.stop()
    configure(daemon, debuginfod=f"http://127.0.0.1:1 , {url}/").start()
    wait_for(lambda: has_name(daemon))
    assert daemon.counters()["debuginfod_downloads"] == 1
    source = json.loads(daemon.ctl("show", shop_row(daemon)["id"], "--source", "--json").stdout)
    assert not source["source"]["from_debuginfod"]


def test_a_miss_is_remembered_across_a_restart_but_not_for_other_servers(new_daemon, work, program):
    (work / "other").mkdir()
    other = shutil.copy(build(SOURCE, "-O0"), work / "other")
    run("strip", other, "-o", work / "later")
    with debuginfod(work / "other", other) as url:
        daemon = configure(new_daemon(), debuginfod=url).start()
        profile(daemon, program, "--service", "shop")
        asked = wait_for(lambda: request_for(daemon, program))
        daemon.stop()
        profile(daemon.start(), work / "later")
        wait_for(lambda: has_name(daemon, "--service", "later"))
        assert request_for(daemon, program) == asked
        daemon.stop()
    with debuginfod(work / "served", program) as url:
        configure(daemon, debuginfod=url).start()
        wait_for(lambda: has_name(daemon, "--service", "shop"))


def test_a_server_that_hangs_delays_nothing_and_is_given_up(new_daemon, program):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        daemon = configure(new_daemon(), debuginfod=url).start()
        profile(daemon, program)
        with silent.accept()[0]:
            profile(daemon, build(SOURCE, "-O0"), "--service", "whole")
            assert has_name(daemon, "--service", "whole")
            daemon.stop()
        configure(daemon, debuginfod_timeout="50ms").start()
        wait_for(lambda: "longer than debuginfod-timeout" in daemon.log)


def test_a_file_past_the_limit_is_not_kept(new_daemon, program, url):
    daemon = configure(new_daemon(), debuginfod=url, debuginfod_max_size="1KiB").start()
    profile(daemon, program)
    wait_for(lambda: "larger than debuginfod-max-size" in daemon.log)
    assert not has_name(daemon) and not (daemon.state_dir / "symbols/fetched").exists()


def test_dwzs_shared_file_is_fetched_too(new_daemon, work):
    (work / "served").mkdir()
    first, twin = (shutil.copy(build(SOURCE), work / "served" / name) for name in ("a", "b"))
    run("dwz", "-m", work / "served/common", "-M", "/nowhere/common", first, twin)
    run("strip", first, "-o", work / "shop")
    with debuginfod(work / "served", first, work / "served/common") as url:
        daemon = configure(new_daemon(), debuginfod=url).start()
        profile(daemon, work / "shop")
        wait_for(lambda: has_name(daemon))


def test_a_collector_names_its_hosts_frames(fleet, program, url):
    collector = fleet.collector(debuginfod=url)
    host = fleet.host("web1", collector.url).start()
    profile(host, program)
    drain(host)
    wait_for(lambda: has_name(collector))
    assert not has_name(host)


def test_a_profile_file_gets_the_names_and_show_gets_the_source(daemon, work):
    (work / "served").mkdir()
    (work / "app.c").write_text("#include <stdlib.h>\nint main(void) { return !malloc(12345); }\n")
    run("gcc", "-g", work / "app.c", "-o", work / "served/app")
    run("strip", work / "served/app", "-o", work / "app")
    with debuginfod(work / "served", work / "app") as url:
        (work / "memprofd.conf").write_text(f"debuginfod = {url}\n")
        env = {"XDG_CONFIG_HOME": str(work), "XDG_CACHE_HOME": str(work / "cache")}
        launcher = ["unshare", "--user"]
        run(*launcher, daemon.command[0].with_name("memprofctl"), "run", "--sample", "all", "-o",
            work / "profile", "--", work / "app", env={**daemon.env, **env})
        row = shop_row(daemon, "--file", work / "profile")
        assert row["frames"][0]["line"] == 2

        # In its own mount namespace, memprofctl cannot see the source that the server has.
        shown = run(*launcher, "--map-root-user", "--mount", "sh", "-c",
                    f'mount --bind /dev/null {work}/app.c; exec "$@"', "sh",
                    daemon.command[0].with_name("memprofctl"), "show", row["id"], "--source",
                    "--file", work / "profile", env={**daemon.env, **env, "DEBUGINFOD_URLS": url})
    assert "(from debuginfod)" in shown.stdout and "malloc(12345)" in shown.stdout
