"""Against a real Orthanc, behind a gateway that wants a token. Both answer only on loopback."""

import json
import logging
import shutil
import socket
import subprocess
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import pytest
from pydicom import uid

from medssl import MedsslError
from medssl.imaging.dicom import web
from medssl.workflows.cases.crops import load_crops
from medssl.workflows.importing.case_import import import_cases
from medssl.workflows.sources.scans import scan_of, source_headers
from support import scans
from support.commands import medssl, table
from support.importing import everything_in, stored
from support.servers import configure
from support.whole_scans import whole_scan

TOKEN = "a-secret-of-this-test"
ORTHANC = shutil.which("Orthanc") or shutil.which("Orthanc", path="/usr/sbin")
PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")


@pytest.fixture(scope="module")
def orthanc(tmp_path_factory):
    if not (ORTHANC and PLUGIN.exists()):
        pytest.skip("Needs: apt-get install orthanc orthanc-dicomweb")
    folder = tmp_path_factory.mktemp("orthanc")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {
        "HttpPort": port,
        # Orthanc 1.10 cannot bind to one address. With this it answers only loopback.
        "RemoteAccessAllowed": False,
        "DicomServerEnabled": False,
        "StorageDirectory": str(folder / "store"),
        "Plugins": [str(PLUGIN)],
    }
    (folder / "orthanc.json").write_text(json.dumps(settings))
    server = subprocess.Popen([ORTHANC, folder / "orthanc.json"], stderr=subprocess.DEVNULL)
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=30) as client:
            for _ in range(300):
                with suppress(httpx.TransportError):
                    client.get("/system")
                    break
                time.sleep(0.1)
            series = {"whole": scans.write_axial(folder / "whole", range(-180, 17, 4))[0]}
            for name in ("plain", "packed", "enhanced", "burnt"):
                series[name] = scans.write_axial(folder / name, range(-4, 5, 2))[0]
            scans.recode(folder / "packed", uid.JPEGLSLossless)
            scans.make_enhanced(folder / "enhanced")
            scans.edit(folder / "burnt", BurnedInAnnotation="YES")
            for path in (path for name in series for path in (folder / name).iterdir()):
                client.post("/instances", content=path.read_bytes()).raise_for_status()
            yield client, series
    finally:
        server.kill()
        server.wait()


@pytest.fixture
def pacs(orthanc, monkeypatch):
    """`rewrite` and `spoil` let a test make it a worse server than Orthanc is. An answer of None is silence."""
    state = SimpleNamespace(series=orthanc[1], asked=[], rewrite=lambda path: path, spoil=lambda answer: answer)
    ended = threading.Event()

    class Gateway(BaseHTTPRequestHandler):
        def do_GET(self):
            state.asked.append(self.path)
            answer = httpx.Response(401)
            if self.headers["Authorization"] == f"Bearer {TOKEN}":
                answer = orthanc[0].get(state.rewrite(self.path), headers={"Accept": self.headers["Accept"]})
            if (answer := state.spoil(answer)) is None:
                ended.wait()
                return
            self.send_response(answer.status_code)
            self.send_header("Content-Type", answer.headers.get("Content-Type", "text/plain"))
            self.end_headers()
            self.wfile.write(answer.content)

        def log_message(self, *_):
            pass

    monkeypatch.setenv(web.TOKEN_VARIABLE, TOKEN)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Gateway) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        state.url = f"http://127.0.0.1:{server.server_port}/dicom-web"
        yield state
        ended.set()
        server.shutdown()


def test_points_are_cut_from_the_few_slices_they_touch_and_the_token_stays_secret(empty, pacs, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    configure(empty, keep_scans=False)
    text = f"case_id,series_uid,x_mm,y_mm,z_mm\na,{pacs.series['whole']},15,-32,-136\nb,1.2.3,0,0,0\nc,*,0,0,0\n"
    result = medssl("import", empty.folder, table(tmp_path, text), "--images", pacs.url, exit_code=1)
    assert "line 3: the PACS has no series" in result.stderr
    assert "line 4: series_uid is not a DICOM UID" in result.stderr
    (case,) = stored(empty)
    assert np.array_equal(next(load_crops(empty, [case])).voxels[..., 0], scans.phantom(depths=range(-28, 17, 4))[0])
    # The crop's twelve, and the two in the middle by which the scan is known again.
    assert sum("/instances/" in path for path in pacs.asked) == 12 + 2
    assert np.array_equal(whole_scan(empty, case.id), scans.phantom(depths=range(-180, 17, 4))[0])
    assert len(source_headers(scan_of(empty, case))) == 50
    assert "Wrote 1 reports" in medssl("export", empty.folder, "--sr", tmp_path / "sr").stdout
    logged = " ".join(record.getMessage() for record in caplog.records if not record.name.startswith("http"))
    for secret in (TOKEN, pacs.series["whole"]):
        assert secret not in logged + result.output
        assert secret.encode() not in everything_in(empty)


def test_every_series_is_found_page_by_page_though_the_server_gives_short_pages(empty, pacs):
    pacs.rewrite = lambda path: path.replace(f"limit={web.PAGE}", "limit=2")
    done = import_cases(empty, pacs.url)
    assert [path.split("offset=")[1][0] for path in pacs.asked if "Modality" in path] == ["0", "2", "4", "5"]
    assert sorted(each.cause[:22] for each in done.left_out) == ["it is flagged as havin", "the image is 200 mm ac"]
    expected = scans.phantom(depths=range(-4, 5, 2))[0]
    assert np.array_equal([crop.voxels[..., 0] for crop in load_crops(empty, stored(empty))], [expected] * 3)


def test_a_server_that_ignores_the_offset_is_refused(empty, pacs):
    pacs.rewrite = lambda path: path.replace("offset=5", "offset=0")
    with pytest.raises(MedsslError, match="the same page of results again"):
        import_cases(empty, pacs.url)


def test_a_wrong_token_or_one_in_the_address_refuses_the_import(empty, pacs, monkeypatch, tmp_path):
    for url in (f"{pacs.url}?access_token={TOKEN}", pacs.url.replace("//", f"//ann:{TOKEN}@")):
        with pytest.raises(MedsslError, match="no password or query") as refusal:
            import_cases(empty, url)
        assert TOKEN not in str(refusal.value)
    with pytest.raises(MedsslError, match="only with the `medssl import` command"):
        import_cases(empty, pacs.url, roots=[tmp_path])
    with monkeypatch.context() as patch:
        patch.setattr(web, "_is_loopback", lambda host: False)
        with pytest.raises(MedsslError, match="only over https"):
            import_cases(empty, pacs.url)
    assert not pacs.asked
    monkeypatch.setenv(web.TOKEN_VARIABLE, "expired")
    with pytest.raises(MedsslError, match=r"HTTP status 401\. Put a valid token in .* MEDSSL_DICOMWEB_TOKEN"):
        import_cases(empty, pacs.url)


def import_points(project, pacs, tmp_path, *names):
    rows = "".join(f"{count},{pacs.series[name]},12,-30,-140\n" for count, name in enumerate(names))
    return import_cases(project, table(tmp_path, f"case_id,series_uid,x_mm,y_mm,z_mm\n{rows}"), images=pacs.url)


def test_a_server_that_goes_silent_is_given_up_after_four_timeouts(empty, pacs, tmp_path, monkeypatch):
    def go_silent(answer):
        # Only the silence is cut short, so that a slow machine cannot fail a request that is answered.
        return None if len(pacs.asked) > 1 else answer

    real = web.HTTPAdapter.send
    monkeypatch.setattr(
        web.HTTPAdapter,
        "send",
        lambda *args, **options: real(*args, **options | ({"timeout": (60, 0.2)} if pacs.asked else {})),
    )
    pacs.spoil = go_silent
    done = import_points(empty, pacs, tmp_path, "plain", "packed", "enhanced", "whole")
    assert ["stopped answering" in each.cause for each in done.left_out] == [False, False, True, True]
    assert len(pacs.asked) - 1 <= 4


def test_a_busy_server_is_asked_again(empty, pacs, tmp_path):
    pacs.spoil = lambda answer: httpx.Response(503) if len(pacs.asked) == 2 else answer
    assert import_points(empty, pacs, tmp_path, "plain").n_added == 1


@pytest.mark.parametrize(("tag", "n_added"), [("00101030", 1), ("00281053", 0)], ids=["weight", "rescale slope"])
def test_a_malformed_tag_refuses_a_series_only_if_the_crop_depends_on_it(empty, pacs, tmp_path, tag, n_added):
    def malform(answer):
        if not answer.url.path.endswith("/metadata"):
            return answer
        headers = [header | {tag: {"vr": "DS", "Value": ["70,5 kg"]}} for header in answer.json()]
        return httpx.Response(200, json=headers)

    pacs.spoil = malform
    done = import_points(empty, pacs, tmp_path, "plain")
    assert done.n_added == n_added
    assert [each.cause for each in done.left_out] == ["the DICOM header is damaged"] * (1 - n_added)


@pytest.mark.parametrize("syntax", [b"1.2.840.10008.1.2.4.94", b"1.2.840.113619.5.2.999"], ids=["standard", "vendor's"])
def test_an_image_that_cannot_be_decoded_is_asked_for_again_uncompressed(empty, pacs, tmp_path, syntax):
    def relabel(answer):
        content = answer.content.replace(uid.JPEGLSLossless.encode(), syntax)
        return httpx.Response(
            answer.status_code, headers={"Content-Type": answer.headers["Content-Type"]}, content=content
        )

    pacs.spoil = relabel
    assert import_points(empty, pacs, tmp_path, "packed").n_added == 1
    assert sum("/instances/" in path for path in pacs.asked) == 2 * 5
    (crop,) = load_crops(empty, stored(empty))
    assert np.array_equal(crop.voxels[..., 0], scans.phantom(depths=range(-4, 5, 2))[0])
