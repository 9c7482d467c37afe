"""What each reason code means, in words for staff. The codes are an open set."""

REASONS = {
    "abandoned": "The run's chunks did not all arrive within a day",
    "address_check": "The address is unconfirmed, and is being checked",
    "budget_exceeded": "The run's budget would have been passed",
    "called_off": "A later event called it off",
    "check_budget": "The day's budget for address checks is spent",
    "check_failed": "The address check found the address invalid",
    "check_unavailable": "The address check service was not working",
    "crashed_worker": "Workers crashed on this message",
    "deferred": "The provider asked us to try later",
    "directory_unavailable": "The user directory was not answering",
    "expired": "The message's time to live ran out",
    "frequency_cap": "The user had already had the day's promotional messages",
    "invalid_address": "The user's address is not valid",
    "invalid_profile": "The directory's profile of the user is malformed",
    "no_address": "The user has no address for this channel",
    "no_provider": "No provider is set up for this channel",
    "not_needed": "Another step had already reached the user",
    "outcome_unknown": "The provider may have taken the message without saying so",
    "provider_paused": "Staff have paused the provider",
    "provider_unavailable": "The provider was not working",
    "rejected": "The provider refused this recipient",
    "render_error": "The template could not be filled in for this user",
    "renewed": "The subscription no longer ends on the day that the reminder names",
    "retries_exhausted": "The provider put it off too many times",
    "send_window": "It is outside the send window in the user's time zone",
    "sender_rejected": "The provider refused it over our own policy, quota, settings or content",
    "suppressed": "The address is suppressed",
    "unconfirmed": "The user has not confirmed the address",
    "undelivered": "The provider took the message, but could not deliver it",
    "unknown_user": "The directory does not know this user",
    "unsubscribed": "The user has opted out of promotional messages on this channel",
    "unverifiable": "Two paid checks of the address gave no answer",
}


def explain(reason: str) -> str:
    return REASONS.get(reason, reason)
