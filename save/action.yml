name: Save Softwarp's compiled kernels
description: >-
  The last step of a job, with `if: failure()`. A job that passes saves them by itself.
runs:
  using: composite
  steps:
    - uses: actions/cache/save@v4
      if: always() && env.SOFTWARP_ACTION_KEY != ''
      with:
        path: ${{ env.SOFTWARP_CACHE_DIR }}
        key: ${{ env.SOFTWARP_ACTION_KEY }}
