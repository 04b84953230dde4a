#!/bin/sh
sh install.sh clinickit 2>&1 || true
