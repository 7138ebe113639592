from arkweb.settings import *  # noqa: F403
