"""Every concept's models, gathered so that they share one app and one migration history."""

from reliability.achievements import models as achievements
from reliability.alerts import models as alerts
from reliability.books import models as books
from reliability.breakers import models as breakers
from reliability.catalog import models as catalog
from reliability.claims import models as claims
from reliability.identities import models as identities
from reliability.inbox import models as inbox
from reliability.prices import models as prices
from reliability.projects import models as projects
from reliability.retention import models as retention
from reliability.rollups import models as rollups
from reliability.runs import models as runs
from reliability.schemas import models as schemas
from reliability.shared_breakers import models as shared_breakers
from reliability.slos import models as slos

__all__ = [
    "achievements",
    "alerts",
    "books",
    "breakers",
    "catalog",
    "claims",
    "identities",
    "inbox",
    "prices",
    "projects",
    "retention",
    "rollups",
    "runs",
    "schemas",
    "shared_breakers",
    "slos",
]
