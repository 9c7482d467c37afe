"""The REST route for reminders."""

from mailings.serializers import SenderSerializer
from notification_api.models.tokens import Scope
from notification_api.viewsets import WrittenViewSet
from scheduler.models import Reminder


class ReminderSerializer(SenderSerializer):
    """Tells users that their subscription is about to expire."""

    class Meta:
        model = Reminder
        fields = [
            *("id", "created_at", "updated_at", "name", "enabled", "days_before", *SenderSerializer.OPTIONS),
            *("address_policy", "last_pass_on", "last_error", "next_attempt_at"),
        ]


class ReminderViewSet(WrittenViewSet):
    """One message goes for each user, expiry date and threshold. It starts as soon as it is saved."""

    queryset = Reminder.objects.all()
    serializer_class = ReminderSerializer
    scopes = (Scope.SEND,)
