"""Work a page in headless Chromium."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")

_FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"""
# A frame can be narrower than a window. The DOM is dumped once the page has loaded, so it keeps a frame
# loading until the steps are done.
_PROBE = """<iframe src="%s" style="width:360px;height:700px;border:0"></iframe><iframe></iframe><pre></pre><script>
const [frame, waiting] = document.querySelectorAll("iframe");
waiting.contentDocument.open();
frame.onload = async () => {
  const view = frame.contentWindow, page = view.document;
  const resize = width => { frame.style.width = width + "px"; frame.offsetWidth; };
  const rows = selector => new Set([...page.querySelectorAll(selector)].map(e => e.getBoundingClientRect().top)).size;
  const steps = async () => { %s };
  document.querySelector("pre").textContent = JSON.stringify(await steps().catch(error => ({error: error.stack})));
  waiting.contentDocument.close();
};
</script>"""


def probe(page, steps):
    """What `steps` return: the body of an async function that has `page`, `view`, `resize` and `rows`.

    The page starts at a phone's width.
    """
    driver = page.with_name("probe.html")
    driver.write_text(_PROBE % (page.as_uri(), steps))
    flags = [*_FLAGS.split(), f"--user-data-dir={page.parent / '.profile'}"]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")
    done = subprocess.run(["chromium", *flags, driver.as_uri()], capture_output=True, timeout=90)
    found = json.loads(html.unescape(re.search(r"<pre>(.*?)</pre>", done.stdout.decode(), re.S)[1]))
    assert "error" not in found
    return found
