"""One run's report. Start at `report.write_report`."""
