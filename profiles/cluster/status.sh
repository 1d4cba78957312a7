#!/bin/sh
# Prints running, success or failed for a job's id.
case $(squeue --noheader --states=all --format=%T --jobs="$1" 2>&1) in
COMPLETED) echo success ;;
BOOT_FAIL | CANCELLED | DEADLINE | FAILED | NODE_FAIL | OUT_OF_MEMORY | PREEMPTED | TIMEOUT) echo failed ;;
*"Invalid job id"*) echo failed ;;
*) echo running ;; # also while the scheduler does not answer
esac
