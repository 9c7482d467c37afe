"""Settings of the REST API, its schema and the admin's look."""

REST_FRAMEWORK: dict[str, object] = {}
SPECTACULAR_SETTINGS: dict[str, object] = {}
UNFOLD: dict[str, object] = {}
