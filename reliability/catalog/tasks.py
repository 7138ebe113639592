import time

from celery import shared_task

from reliability.catalog.models import RankingCount
from reliability.core.clock import DAY, MINUTE

_KEPT_DAYS = 400


@shared_task
def forget_old_counts() -> None:
    RankingCount.objects.filter(minute__lt=(time.time_ns() - _KEPT_DAYS * DAY) // MINUTE).delete()
