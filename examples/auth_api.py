"""A small Auth API that follows Notify's whole contract, using only the standard library.

    python examples/auth_api.py --port 8001 --users 2500 --token secret

`GeneratedUsers` stands in for your user table. `AuthApi` is the contract, and `Handler` is HTTP plumbing.
"""

import argparse
import hmac
import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Protocol
from urllib.parse import parse_qs, urlsplit

User = dict[str, Any]
Query = dict[str, list[str]]

MAX_PROFILES = 1000
MAX_BODY_BYTES = 2**21
PEOPLE = [
    ("Anna Müller", "de", "Europe/Berlin", "Bonn"),
    ("Борис Иванов", "ru", "Asia/Almaty", "Алматы"),
    ("陈美玲", "zh", "Asia/Shanghai", "上海"),
    ("Dara O'Neil", "en", "Europe/Dublin", "Cork"),
    ("ليلى حداد", "ar", "Asia/Amman", "عمّان"),
    ("प्रिया शर्मा", "hi", "Asia/Kolkata", "जयपुर"),
    ("João Araújo", "pt", "America/Sao_Paulo", "Santos"),
]


class Users(Protocol):
    """Each user is a profile, plus the list `categories`."""

    categories: list[str]

    def after(self, position: int) -> Iterator[tuple[int, User]]:
        """Users with their positions, in a stable order. In SQL: WHERE id > %s ORDER BY id."""

    def find(self, user_id: str) -> User | None:
        """If your ids are UUIDs, compare them without regard to case."""


class GeneratedUsers:
    """Users "1" to `count`, each computed from its number."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.categories = ["active", "premium", "staff"]

    def after(self, position: int) -> Iterator[tuple[int, User]]:
        return ((number, self.user(number)) for number in range(position + 1, self.count + 1))

    def find(self, user_id: str) -> User | None:
        number = whole_number(user_id)
        return self.user(number) if number and str(number) == user_id and number <= self.count else None

    def user(self, number: int) -> User:
        name, language, time_zone, city = PEOPLE[(number - 1) % len(PEOPLE)]
        member = {"active": number % 5 != 0, "premium": number % 3 == 0, "staff": number % 100 == 0}
        expiry = (date(2027, 1, 1) + timedelta(days=number % 365)).isoformat() if member["premium"] else None
        return {
            "id": str(number),
            "name": name,
            "email": f"user{number}@example.com",
            "email_confirmed": True,
            "phone": f"+999{number:09}",  # No country has the code 999.
            "push_tokens": [f"device-{number}"] if number % 2 == 0 else [],
            "time_zone": time_zone,
            "language": language,
            "subscription_expires_at": expiry,
            "attributes": {"city": city},
            "categories": [category for category in self.categories if member[category]],
        }


class BadRequestError(Exception):
    pass


class AuthApi:
    def __init__(self, users: Users, token: str, page_size: int = 10_000) -> None:
        self.users = users
        self.token = token
        self.page_size = page_size

    def answer(self, method: str, target: str, authorization: str, body: bytes) -> tuple[int, dict[str, Any]]:
        if not hmac.compare_digest(authorization.encode(), f"Bearer {self.token}".encode()):
            return 401, {"error": "missing or wrong token"}
        url = urlsplit(target)
        query = parse_qs(url.query, keep_blank_values=True)
        try:
            match method, url.path:
                case "GET", "/users/ids":
                    return 200, self.ids(query)
                case "POST", "/users/profiles":
                    refuse_unknown("parameter", set(query))
                    return 200, self.profiles(body)
                case "GET", "/categories":
                    refuse_unknown("parameter", set(query))
                    return 200, {"categories": self.users.categories}
        except BadRequestError as error:
            return 400, {"error": str(error)}
        return 404, {"error": "no such route"}

    def ids(self, query: Query) -> dict[str, Any]:
        # Ignoring a filter that it does not know would send a mailing to the wrong people.
        refuse_unknown("parameter", set(query) - {"category", "match", "exclude", "expires_on", "limit", "cursor"})
        wanted, excluded = set(query.get("category", [])), set(query.get("exclude", []))
        refuse_unknown("category", (wanted | excluded) - set(self.users.categories))
        match = query.get("match", ["all"])[0]
        if match not in ("all", "any"):
            raise BadRequestError("match must be all or any")
        expires_on = date_parameter(query, "expires_on")
        limit = min(number_parameter(query, "limit", default=self.page_size), self.page_size)

        ids = []
        for position, user in self.users.after(number_parameter(query, "cursor", default=0)):
            held = set(user.get("categories", []))
            is_wanted = bool(wanted & held) if wanted and match == "any" else wanted <= held
            if is_wanted and not excluded & held and expires_on in (None, user.get("subscription_expires_at")):
                ids.append(user["id"])
                if len(ids) == limit:
                    return {"user_ids": ids, "next_cursor": str(position)}
        return {"user_ids": ids, "next_cursor": None}

    def profiles(self, body: bytes) -> dict[str, Any]:
        try:
            request = json.loads(body)
        except ValueError:
            raise BadRequestError("the body must be JSON") from None
        ids = request.get("user_ids") if isinstance(request, dict) else None
        if not isinstance(ids, list) or len(ids) > MAX_PROFILES:
            raise BadRequestError(f"user_ids must be a list of at most {MAX_PROFILES} ids")
        refuse_unknown("parameter", set(request) - {"user_ids"})
        users = filter(None, (self.users.find(str(user_id)) for user_id in ids))
        return {"users": [{field: user[field] for field in user if field != "categories"} for user in users]}


def refuse_unknown(kind: str, names: set[str]) -> None:
    if names:
        raise BadRequestError(f"unknown {kind}: {', '.join(sorted(names))}")


def whole_number(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) < 20 else None


def number_parameter(query: Query, name: str, default: int) -> int:
    if name not in query:
        return default
    if number := whole_number(query[name][0]):
        return number
    raise BadRequestError(f"{name} must be a positive whole number")


def date_parameter(query: Query, name: str) -> str | None:
    try:
        return date.fromisoformat(query[name][0]).isoformat() if name in query else None
    except ValueError:
        raise BadRequestError(f"{name} must be a date such as 2027-02-10") from None


class Handler(BaseHTTPRequestHandler):
    server: "Server"
    protocol_version = "HTTP/1.1"
    # Headers and body are two writes; with Nagle's algorithm on, the second waits 40 ms for an ACK.
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        length = whole_number(self.headers.get("Content-Length", "0"))
        if length is None or length > MAX_BODY_BYTES:
            self.send_error(400, "bad Content-Length")
        else:
            self.respond(self.rfile.read(length))

    do_POST = do_GET

    def respond(self, body: bytes) -> None:
        status, reply = self.server.api.answer(self.command, self.path, self.headers.get("Authorization", ""), body)
        payload = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        if code != 200:
            super().log_request(code, size)


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port: int, api: AuthApi, handler: type[Handler] = Handler) -> None:
        super().__init__(("127.0.0.1", port), handler)
        self.api = api


def main() -> None:
    parser = argparse.ArgumentParser(description="An example Auth API for Notify, on 127.0.0.1.")
    parser.add_argument("--port", type=int, default=8001, help="0 picks a free port (default: 8001)")
    parser.add_argument("--users", type=int, default=2500, help="how many users to generate (default: 2500)")
    parser.add_argument("--token", default="secret", help="the bearer token to require (default: secret)")
    options = parser.parse_args()
    try:
        server = Server(options.port, AuthApi(GeneratedUsers(options.users), options.token))
    except (OSError, OverflowError) as error:
        parser.error(f"cannot listen on port {options.port}: {error}")
    with server, suppress(KeyboardInterrupt):
        print(f"Serving {options.users} users at http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
