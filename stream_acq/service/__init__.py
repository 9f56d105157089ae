"""Learning over a durable journal, fed from files or from Kafka."""
