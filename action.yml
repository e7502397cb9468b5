name: Set up Softwarp
description: >-
  Puts softwarp, softwarp-nvcc and nvcc on PATH, and keeps compiled kernels between runs. The job
  must run in a Debian 12 container.
runs:
  using: composite
  steps:
    - id: source
      name: Identify this version
      shell: bash
      env:
        MATRIX: ${{ toJSON(matrix) }}
      run: |
        cd "$GITHUB_ACTION_PATH"
        hash=$(find CMakeLists.txt cmake src -type f -print0 | sort -z | xargs -0 cat | sha256sum)
        echo "hash=${hash:0:16}" >> "$GITHUB_OUTPUT"
        # A key is saved once, so each leg of a matrix, and each attempt, has its own.
        leg=$(printf '%s\n' "$GITHUB_WORKFLOW" "$GITHUB_JOB" "$MATRIX" | sha256sum)
        kernels=softwarp-kernels-${hash:0:16}-${leg:0:16}-
        echo "kernels=$kernels" >> "$GITHUB_OUTPUT"
        echo "SOFTWARP_ACTION_KEY=$kernels$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT" >> "$GITHUB_ENV"
        cmake/install-packages build

    - id: build
      name: Restore the build
      uses: actions/cache/restore@v4
      with:
        path: /opt/softwarp
        key: softwarp-build-${{ steps.source.outputs.hash }}

    - name: Build
      if: steps.build.outputs.cache-hit != 'true'
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        CUDA_HOME=$(cmake/find-toolkit /opt/softwarp) make install PREFIX=/opt/softwarp

    # At once: at the end of the job it would be saved only if the job had passed.
    - name: Save the build
      if: steps.build.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: /opt/softwarp
        key: ${{ steps.build.outputs.cache-primary-key }}

    - name: Restore compiled kernels
      uses: actions/cache@v4
      with:
        path: /var/cache/softwarp
        key: ${{ env.SOFTWARP_ACTION_KEY }}
        restore-keys: ${{ steps.source.outputs.kernels }}

    - name: Set the paths
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        toolkit=$(cmake/find-toolkit /opt/softwarp)
        printf '%s\n' /opt/softwarp/bin "$toolkit/bin" >> "$GITHUB_PATH"
        echo SOFTWARP_CACHE_DIR=/var/cache/softwarp >> "$GITHUB_ENV"
