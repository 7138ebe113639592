"""What five of GitHub's MCP tools cost beside all of them, and how often the right one is among the five.

python -m benchmarks.ranking_savings

The queries in github_queries.jsonl are model-written and model-labelled, and were not used for tuning.
"""

from pathlib import Path
from statistics import fmean

from benchmarks.ranking_setup import GITHUB, MODES, found, rank, read_cases, read_tools, serving, stocked


def main() -> None:
    tools, cases = read_tools(GITHUB), read_cases(Path(__file__).with_name("github_queries.jsonl"))
    for mode in MODES:
        with serving(mode) as server:
            project = stocked(server, mode, tools)
            for detail in ("compact", "full"):
                rankings = [rank(project, case["query"], detail=detail, wide=True) for case in cases]
                tokens, whole = fmean(ranking["tokens"] for ranking in rankings), rankings[0]["catalog_tokens"]
                print(
                    f"{mode:6} {detail:7} {tokens:5.0f} of {whole:,} tokens ({tokens / whole:.1%})",
                    f"recall@5 {fmean(map(found, cases, rankings)):.2f} over {len(cases)} queries",
                    sep="  ",
                    flush=True,
                )


if __name__ == "__main__":
    main()
