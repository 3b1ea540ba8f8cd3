"""The Kafka errors that waiting never clears, each with its remedy."""

from confluent_kafka import KafkaError

DENIED = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
)
_REMEDIES = {
    code: remedy
    for codes, remedy in [
        (DENIED, "grant this user the ACLs listed in docs/operations.md"),
        ([KafkaError.SASL_AUTHENTICATION_FAILED], "check sasl.mechanism, sasl.username and sasl.password"),
        (
            [KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE],
            "raise the topic's max.message.bytes, or start again if it has just been lowered",
        ),
        ([KafkaError.INVALID_RECORD], "give the topic cleanup.policy=delete, and no check of schemas"),
        ([KafkaError.OFFSET_METADATA_TOO_LARGE], "raise the brokers' offset.metadata.max.bytes"),
        ([KafkaError.INVALID_TRANSACTION_TIMEOUT], "set -X transaction.timeout.ms within the brokers' limit"),
        ([KafkaError.INVALID_SESSION_TIMEOUT], "set -X session.timeout.ms within the brokers' limits"),
        ([KafkaError.INCONSISTENT_GROUP_PROTOCOL], "choose a --group that no other application uses"),
        ([KafkaError.GROUP_MAX_SIZE_REACHED], "run fewer workers, or raise the brokers' group.max.size"),
        (
            [KafkaError.FENCED_INSTANCE_ID, KafkaError.UNRELEASED_INSTANCE_ID],
            "give each worker a group.instance.id of its own",
        ),
        ([KafkaError.UNSUPPORTED_VERSION], "upgrade the brokers, or leave out the -X setting that they lack"),
        ([KafkaError._BAD_COMPRESSION], "reset the group's offset to beyond the damaged records"),
    ]
    for code in codes
}


def remedy_for(error: KafkaError) -> str | None:
    """Return what the user must do, or None if waiting may clear the error."""
    if error.code() == KafkaError._FATAL:
        return next((remedy for code, remedy in _REMEDIES.items() if KafkaError(code).str() in error.str()), None)
    # librdkafka has one code for a refused login and for a connection that broke during one.
    if error.code() == KafkaError._AUTHENTICATION and "authentication failed" in error.str().lower():
        return _REMEDIES[KafkaError.SASL_AUTHENTICATION_FAILED]
    return _REMEDIES.get(error.code())
