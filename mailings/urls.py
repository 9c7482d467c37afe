"""This app's routes under /api/v1/."""

from rest_framework.routers import SimpleRouter

from mailings.views import LayoutViewSet, MailingViewSet, PlanViewSet, TemplateViewSet

router = SimpleRouter()
router.register("templates", TemplateViewSet, basename="template")
router.register("layouts", LayoutViewSet, basename="layout")
router.register("plans", PlanViewSet, basename="plan")
router.register("mailings", MailingViewSet, basename="mailing")

urlpatterns = router.urls
