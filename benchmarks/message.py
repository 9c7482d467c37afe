"""The message and the users that Notify and its peer both send to. The syntax suits Jinja and Django alike."""

_SENTENCE = "Новые фильмы недели уже в каталоге: выбирайте, что посмотреть вечером. "
_ROW = f'<tr><td style="padding: 8px; color: #333333; font-family: Arial, sans-serif">{_SENTENCE}</td></tr>\n'


def _fill(piece: str, size: int) -> str:
    return piece * round(size / len(piece.encode()))


SUBJECT = "{{ user.name }}, подборка недели"
TEXT = "Здравствуйте, {{ user.name }}! {{ user.attributes.city }}: {{ code }}\n" + _fill(_SENTENCE + "\n", 1024)
HTML = (
    "<html><body><h1>Здравствуйте, {{ user.name }}!</h1><p>{{ user.attributes.city }}: {{ code }}</p>\n"
    f"<table>\n{_fill(_ROW, 8192)}</table></body></html>"
)
CONTEXT = {"code": "FILM2027"}


def user_id(number: int) -> str:
    """Shaped like a UUID and in no order, as real ids are, and yet it holds the user's number."""
    scattered = f"{number * 0x9E3779B97F4A7C15 % 2**64:016x}"
    return f"{scattered[:8]}-{scattered[8:12]}-{scattered[12:]}-8000-{number:012x}"


def profile(key: str) -> dict[str, object]:
    number = int(key[-12:], 16)
    return {
        "id": key,
        "name": f"Анна {number}",
        "email": f"user{number}@example.com",
        "email_confirmed": True,
        "time_zone": "Europe/Berlin",
        "language": "ru",
        "attributes": {"city": "Бонн"},
    }
