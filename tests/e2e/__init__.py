"""The image and the chart on a real node. `make e2e` runs this package."""
