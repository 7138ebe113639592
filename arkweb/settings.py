SECRET_KEY = "unused"
