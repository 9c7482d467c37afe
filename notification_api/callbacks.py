"""The route on which providers report what became of messages. Each transport checks its own provider's signature."""

import re

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from notification_api import receipts
from notification_api.models import Delivery, Run
from recipients.suppression import suppress
from transports.base import ForgedCallback, MalformedCallback, Provider, Receipt
from transports.providers import open_transport, providers

_KEY = re.compile(r"([0-9]{1,18})-([0-9a-f]{32})")


def message_key(delivery_id: int, run: Run) -> str:
    """With the run's random part, since a restored database hands out the same delivery ids again."""
    return f"{delivery_id}-{run.key.hex}"


def callback_url(provider: Provider) -> str:
    """By scheme and not by name, so that callbacks for sent messages outlive a change of account or order."""
    return f"{settings.PUBLIC_URL}/callbacks/{provider.channel}/{provider.scheme}/"


@csrf_exempt
@require_http_methods(["GET", "HEAD", "POST"])
def receive(request: HttpRequest, channel: str, scheme: str) -> HttpResponse:
    for provider in providers().get(channel, []):
        if provider.scheme != scheme:
            continue
        if request.method != "POST":  # Some providers look at the address before they agree to post to it.
            return HttpResponse(content_type="text/plain")
        try:
            found = open_transport(provider).read_callback(request)
        except ForgedCallback:
            continue
        except MalformedCallback as error:
            return HttpResponse(str(error), content_type="text/plain", status=400)
        for receipt in found:
            _apply(provider, receipt)
        return HttpResponse(content_type="text/plain")
    return HttpResponse("The request is not signed by a known provider.", content_type="text/plain", status=403)


def _apply(provider: Provider, receipt: Receipt) -> None:
    for address, cause in receipt.dead_ends:
        suppress(provider.channel, address, cause, provider.name, receipt.detail)
    key = _KEY.fullmatch(receipt.key)
    if (
        key
        and receipt.status
        and Delivery.objects.filter(pk=key[1], run__key=key[2], channel=provider.channel).exists()
    ):
        receipts.apply(int(key[1]), receipt.status, receipt.detail)
