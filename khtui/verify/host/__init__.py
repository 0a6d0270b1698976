"""What verification keeps and finds on this machine: checkout, object trees, results, programs."""
