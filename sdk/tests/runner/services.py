"""Stand-ins for GitHub's REST API and Brave's Search API."""

import re

from tests.runner.loopback import Loopback, Reply

GITHUB_TOKEN = "ghp_GITHUBSECRET"
BRAVE_KEY = "BSA-BRAVESECRET"
USER = {"login": "octo", "id": 1, "name": "Octo", "bio": None, "public_repos": 25, "followers": 3}


def github_error(status, message, **headers):
    body = {"message": message, "documentation_url": "https://docs.github.com/rest", "status": str(status)}
    return Reply(body, status, {name.replace("_", "-"): value for name, value in headers.items()})


class GitHub(Loopback):
    """One user with 25 repositories. Each has 25 issues, of which every fifth is a pull request."""

    def answer(self, request):
        signed_in = request.headers["Authorization"] == f"Bearer {GITHUB_TOKEN}"
        if not request.headers["User-Agent"]:
            return Reply("Request forbidden by administrative rules.", 403)
        needs_token = request.method == "POST" or request.path.split("/")[1] == "user"
        if not signed_in and (needs_token or request.headers["Authorization"]):
            return github_error(401, "Bad credentials")
        match request.method, request.path.split("/")[1:]:
            case "GET", ["user"]:
                return Reply(USER)
            case "GET", ["user", "repos"] | ["users", "octo", "repos"]:
                return self.page(request, [_repo(f"repo{number}") for number in range(1, 26)])
            case _, ["repos", "octo", "renamed", *rest]:
                moved = "/".join([f"{self.url}/repos/octo/repo1", *rest])
                return github_error(301 if request.method == "GET" else 307, "Moved Permanently", location=moved)
            case "GET", ["repos", "octo", name] if re.fullmatch(r"repo\d+", name):
                return Reply(_repo(name))
            case "GET", ["repos", "octo", _, "issues"]:
                return self.page(request, [_issue(number) for number in range(1, 26)])
            case "GET", ["repos", "octo", _, "pulls"]:
                branches = {"draft": False, "head": {"ref": "fix"}, "base": {"ref": "main"}}
                return self.page(request, [_item(number) | branches for number in range(5, 26, 5)])
            case "POST", ["repos", "octo", _, "issues"]:
                return Reply(_item(26) | {"title": request.json["title"]}, 201)
        return github_error(404, "Not Found")

    def page(self, request, items):
        size, page = int(request.query.get("per_page", 30)), int(request.query.get("page", 1))
        links = {"prev": page - 1} if page > 1 else {}
        if page * size < len(items):
            links |= {"next": page + 1, "last": -(-len(items) // size)}
        link = ", ".join(
            f'<{self.url}{request.path}?per_page={size}&page={to}>; rel="{rel}"' for rel, to in links.items()
        )
        return Reply(items[(page - 1) * size : page * size], headers={"Link": link} if link else {})


def _repo(name):
    about = {"description": "x" * 350, "language": "Go", "stargazers_count": 7, "license": {"spdx_id": "MIT"}}
    return {
        "name": name,
        "full_name": f"octo/{name}",
        "owner": USER,
        "html_url": f"https://github.com/octo/{name}",
    } | about


def _item(number):
    return {"number": number, "title": f"Item {number}", "state": "open", "user": USER, "body": "x" * 5000}


def _issue(number):
    return _item(number) | ({"pull_request": {"merged_at": None}} if number % 5 == 0 else {})


def brave_error(status, code, **headers):
    error = {"id": "1", "status": status, "code": code, "detail": code.replace("_", " ").lower()}
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return Reply({"type": "ErrorResponse", "error": error, "time": 1767225600}, status, headers)


class Brave(Loopback):
    """Eight results for any query but `nothing`. Its `offset` counts pages."""

    def answer(self, request):
        if request.headers["X-Subscription-Token"] != BRAVE_KEY:
            return brave_error(422, "SUBSCRIPTION_TOKEN_INVALID")
        query, count, offset = request.query["q"], int(request.query["count"]), int(request.query["offset"])
        if count > 20 or offset > 9:
            return brave_error(422, "VALIDATION")
        found = [
            {
                "title": f"Hit {n}",
                "url": f"https://example.com/{n}",
                "description": "<strong>Q</strong>&amp;A",
                "age": "1 day ago",
            }
            for n in range(1, 1 if query == "nothing" else 9)
        ]
        shown = found[offset * count :][:count]
        if request.path == "/res/v1/news/search":
            return Reply({"type": "news", "query": {"original": query}, "results": shown})
        about = {"original": query, "more_results_available": (offset + 1) * count < len(found)}
        return Reply(
            {"type": "search", "query": about} | ({"web": {"type": "search", "results": shown}} if shown else {})
        )
