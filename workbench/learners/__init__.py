"""What an arm fits, behind one protocol; the one training path; and calibration."""
