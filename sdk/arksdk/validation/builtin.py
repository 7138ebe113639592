"""Schemas for the arguments of common tools."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

Text = Annotated[str, Field(min_length=1)]
Amount = Annotated[float, Field(gt=0, allow_inf_nan=False, description="In the currency's smallest unit")]
Address = Annotated[str, Field(pattern=r"^[^@\s]+@[^@\s.]+(\.[^@\s.]+)+$")]
Subject = Annotated[str, Field(min_length=1, max_length=998)]


class StripeCharge(BaseModel):
    """Charge a customer through Stripe."""

    amount: Amount
    currency: str = Field("usd", pattern=r"^[a-z]{3}$")
    description: str | None = None
    customer: str | None = None


class StripeRefund(BaseModel):
    """Refund all or part of a Stripe charge."""

    charge_id: str = Field(min_length=5)
    amount: Amount | None = None
    reason: str | None = None


class EmailSend(BaseModel):
    """Send an email to one address."""

    to: Address
    subject: Subject
    body: Text
    cc: list[str] | None = None


class EmailSendBulk(BaseModel):
    """Send one email to many addresses."""

    to: list[Address] = Field(min_length=1)
    subject: Text
    body: Text


class GitHubCreateIssue(BaseModel):
    """Open an issue in a GitHub repository."""

    owner: Text
    repo: Text
    title: str = Field(min_length=1, max_length=256)
    body: str | None = None
    labels: list[str] | None = None


class GitHubCreatePullRequest(BaseModel):
    """Open a pull request in a GitHub repository."""

    owner: str
    repo: str
    title: Text
    head: Text
    base: str = "main"
    body: str | None = None


class DatabaseQuery(BaseModel):
    """Run a database query with bound parameters."""

    query: Text
    params: dict[str, Any] | None = None


class DatabaseInsert(BaseModel):
    """Insert a row into a database table."""

    table: str = Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")
    values: dict[str, Any] = Field(min_length=1)


class HttpRequest(BaseModel):
    """Make an HTTP request."""

    url: str = Field(pattern=r"^https?://\S+$")
    method: Literal["GET", "POST", "PUT", "DELETE", "PATCH"] = "GET"
    headers: dict[str, Any] | None = None
    body: dict[str, Any] | None = None


class FileRead(BaseModel):
    """Read a text file."""

    path: Text
    encoding: str = "utf-8"


class FileWrite(BaseModel):
    """Write, append to or create a text file."""

    path: Text
    content: str
    mode: Literal["w", "a", "x"] = "w"


class SlackMessage(BaseModel):
    """Post a message to a Slack channel or thread."""

    channel: Text
    text: Text
    thread_ts: str | None = None


class JiraCreateTicket(BaseModel):
    """Create a ticket in a Jira project."""

    project: str = Field(min_length=1, max_length=10)
    summary: Text
    description: str | None = None
    issue_type: Literal["Bug", "Task", "Story", "Epic"] = "Bug"
    priority: Literal["Highest", "High", "Medium", "Low", "Lowest"] = "Medium"


# Each name's model and tag.
BUILT_IN: dict[str, tuple[type[BaseModel], str]] = {
    "stripe.charge": (StripeCharge, "payment"),
    "stripe.refund": (StripeRefund, "payment"),
    "email.send": (EmailSend, "email"),
    "email.send_bulk": (EmailSendBulk, "email"),
    "github.create_issue": (GitHubCreateIssue, "github"),
    "github.create_pr": (GitHubCreatePullRequest, "github"),
    "db.query": (DatabaseQuery, "database"),
    "db.insert": (DatabaseInsert, "database"),
    "http.request": (HttpRequest, "http"),
    "file.read": (FileRead, "file"),
    "file.write": (FileWrite, "file"),
    "slack.message": (SlackMessage, "messaging"),
    "jira.create_ticket": (JiraCreateTicket, "project"),
}
