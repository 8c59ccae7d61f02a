"""Live sources and the camera, in Chromium."""

import pytest
from helpers import free_port, report_in, rows_in, until
from playwright.sync_api import expect
from publisher import publisher

pytestmark = pytest.mark.program("chromium")


def test_a_room_through_a_reload_a_cut_link_a_lost_feed_and_a_restart(launch, visit, tmp_path):
    url, dead = f"udp://127.0.0.1:{free_port()}", f"rtsp://user:hunter2@127.0.0.1:{free_port()}/a"
    app = launch("--results", tmp_path / "results", "--source", f"St Mary's={url}", "--source", f"Endo 2.1={dead}")
    room = tmp_path / "results" / "live" / "St Mary's"
    with publisher(f"{url}?pkt_size=1316"):
        until(lambda: sum(row["state"] == "readable" for row in rows_in(room)) > 10)  # with no page open
        page = visit(app, "live")
        page.clock.install()
        page.reload()
        board = page.locator("#board")
        expect(board.locator(".so-far")).to_contain_text("MES")
        expect(board.locator(".name")).to_contain_text("St Mary's")

        # A link that goes silent gives no error. The page's own clock must take the grade down.
        held = []
        page.route("**/api/live?*", lambda route: held.append(route))
        until(lambda: page.evaluate("1") and held)
        page.clock.run_for(2000)
        assert "MES" not in (text := board.inner_text()) and "No connection to the app" in text
        page.unroute_all(behavior="ignoreErrors")
        page.clock.run_for(5000)
        expect(board.locator(".now")).to_contain_text("MES")

        page.locator("#source").select_option("Endo 2.1")
        assert "MES" not in (text := board.inner_text()) and "Endo 2.1" in text
        expect(board.locator("[data-status=connecting]")).to_contain_text("Connecting")
        assert "hunter2" not in page.content()
        page.locator("#source").select_option("St Mary's")
        assert not (room / "report.json").exists() and not (room / "procedure-002").exists()
        page.get_by_role("button", name="End procedure").click()
        expect(page.locator("#live-status")).to_contain_text("its report is saved")
        assert "interrupted" not in report_in(room)["problems"]
        until(lambda: len(rows_in(room / "procedure-002")) > 15)
    expect(board.locator(".now")).to_contain_text("Reconnecting")
    expect(board.locator(".plot .gap").last).to_be_attached()
    assert "MES" not in board.inner_text()

    app.stop(kill=True)
    expect(board).to_contain_text("No connection to the app")
    app.start()
    expect(board.locator("[data-status=connecting]")).to_be_visible()
    page.get_by_role("tab", name="Review").click()
    expect(page.locator("#worklist .row", has_text="St Mary's")).to_have_count(2)
    assert "hunter2" not in app.log.read_text()


def test_the_camera_has_one_start_and_one_stop_and_outlasts_a_reload(launch, visit, tmp_path):
    page = visit(app := launch("--results", tmp_path / "results"), "live")
    page.get_by_role("button", name="Start the camera").click()
    expect(page.locator("#board .so-far")).to_contain_text("MES")
    [log] = (tmp_path / "results").rglob("frames.csv")
    page.reload()
    page.wait_for_selector("body[data-ready]")
    before = len(rows_in(log.parent))
    until(lambda: page.evaluate("1") and len(rows_in(log.parent)) > before + 5)
    page.get_by_role("button", name="Stop the camera").click()
    expect(page.locator("#board")).to_contain_text("Camera off")
    page.locator("#live-review").click()
    expect(page.locator("#case-title")).to_contain_text("Camera")
    expect(page.locator("#kept")).to_be_visible()
    expect(page.locator("#worklist .row")).to_have_count(1)
    assert "interrupted" not in report_in(log.parent)["problems"]
    expect(visit(app, "review").locator("#worklist")).to_contain_text("0 procedures")
