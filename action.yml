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
      run: |
        cd "$GITHUB_ACTION_PATH"
        hash=$(find CMakeLists.txt cmake src -type f -print0 | sort -z | xargs -0 cat | sha256sum)
        echo "hash=${hash:0:16}" >> "$GITHUB_OUTPUT"
        cmake/install-packages build

    - id: build
      name: Restore the build
      uses: actions/cache@v4
      with:
        path: /opt/softwarp
        key: softwarp-build-${{ steps.source.outputs.hash }}

    - name: Build
      if: steps.build.outputs.cache-hit != 'true'
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        CUDA_HOME=$(cmake/find-toolkit /opt/softwarp) make install PREFIX=/opt/softwarp

    - name: Restore compiled kernels
      uses: actions/cache@v4
      with:
        path: /var/cache/softwarp
        key: softwarp-kernels-${{ steps.source.outputs.hash }}-${{ github.job }}-${{ github.sha }}
        restore-keys: softwarp-kernels-${{ steps.source.outputs.hash }}-${{ github.job }}-

    - name: Set the paths
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        toolkit=$(cmake/find-toolkit /opt/softwarp)
        printf '%s\n' /opt/softwarp/bin "$toolkit/bin" >> "$GITHUB_PATH"
        echo SOFTWARP_CACHE_DIR=/var/cache/softwarp >> "$GITHUB_ENV"
