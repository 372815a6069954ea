import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parent.parent
PAGES = [page.relative_to(ROOT) for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]]


@pytest.mark.parametrize(
    "page", [str(page) for page in PAGES if "```python" in (ROOT / page).read_text("utf-8")]
)
def test_code_blocks_run(page, tmp_path, monkeypatch):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert blocks
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks), page, "exec"), {})
    plt.close("all")
