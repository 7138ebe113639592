"""The Django admin, for those who run the installation. Importing a module registers its models."""

from django.contrib import admin

from arkweb.admin import alerts, identities, prices, projects, slos

admin.site.site_header = admin.site.site_title = "ARK administration"

__all__ = ["alerts", "identities", "prices", "projects", "slos"]
