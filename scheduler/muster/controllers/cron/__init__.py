"""The controller of CronJobs, which make a Job at each time of a schedule."""
