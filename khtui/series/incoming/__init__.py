"""Reading the replies to a series. Mail is only data."""
