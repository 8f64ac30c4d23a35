"""A Confluent Schema Registry."""
