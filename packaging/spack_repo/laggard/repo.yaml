repo:
  namespace: laggard
  api: v2.0
