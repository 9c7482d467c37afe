"""What each reason code means, in words for staff. The codes are an open set."""

REASONS = {
    "abandoned": "The run's chunks did not all arrive within a day",
    "crashed_worker": "Workers crashed on this message",
    "deferred": "The provider asked us to try later",
    "directory_unavailable": "The user directory was not answering",
    "invalid_address": "The user's address is not valid",
    "invalid_profile": "The directory's profile of the user is malformed",
    "no_address": "The user has no address for this channel",
    "no_provider": "No provider is set up for this channel",
    "outcome_unknown": "The provider may have taken the message without saying so",
    "provider_unavailable": "The provider was not working",
    "rejected": "The provider refused this recipient",
    "render_error": "The template could not be filled in for this user",
    "retries_exhausted": "The provider put it off too many times",
    "unknown_user": "The directory does not know this user",
}


def explain(reason: str) -> str:
    return REASONS.get(reason, reason)
