from rest_framework.request import Request
from rest_framework.response import Response

from arkweb.api.base import ProjectListView
from arkweb.api.schema import lists
from reliability.achievements.awards import AchievementRow, achievements


class AchievementsView(ProjectListView):
    @lists(AchievementRow)
    def get(self, request: Request) -> Response:
        """Every achievement, earned or not. Counts are over the project's whole life: no range or filter applies."""
        return self.page(achievements(self.project.pk))
