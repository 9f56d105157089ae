"""Examples as they come in: files, Kafka records, arrays and data frames."""
