"""This app's routes under /api/v1/."""

from rest_framework.routers import SimpleRouter

from events.views import EventRuleViewSet, EventViewSet

router = SimpleRouter()
router.register("events", EventViewSet, basename="event")
router.register("event-rules", EventRuleViewSet, basename="event-rule")

urlpatterns = router.urls
