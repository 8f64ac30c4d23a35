"""Where Java's producer puts a key: `partition_of(key, partition_count)`."""

from typing import Final

from confluent_kafka import murmur2

partition_of: Final = murmur2
