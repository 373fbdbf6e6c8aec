apiVersion: v2
name: shop
description: An ordinary chart, with each kind of workload and a hook
version: 1.0.0
