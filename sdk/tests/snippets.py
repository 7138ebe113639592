import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def program_of(page, *, crewai=False):
    """A page's Python blocks as one program. CrewAI's are kept apart, since it has an environment of its own."""
    blocks = re.findall(r"^```python\n(.*?)^```$", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)
    return "\n".join(block for block in blocks if ("crewai" in block) == crewai)
