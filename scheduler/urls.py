"""This app's routes under /api/v1/."""

from rest_framework.routers import SimpleRouter

from scheduler.views import ReminderViewSet

router = SimpleRouter()
router.register("reminders", ReminderViewSet, basename="reminder")

urlpatterns = router.urls
