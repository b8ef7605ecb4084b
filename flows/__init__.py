"""The order of the steps, and the Prefect flows that run them."""
