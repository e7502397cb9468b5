name: Set up Softwarp
description: >-
  Puts softwarp, softwarp-nvcc and nvcc on PATH, and keeps compiled kernels between runs. Without
  a wheel it builds Softwarp, and the job must run in a Debian 12 container.
inputs:
  wheel:
    description: The path or URL of Softwarp's wheel, to install in place of a build
    default: ""
runs:
  using: composite
  steps:
    - id: source
      name: Identify this version
      shell: bash
      env:
        MATRIX: ${{ toJSON(matrix) }}
        WHEEL: ${{ inputs.wheel }}
      run: |
        cd "$GITHUB_ACTION_PATH"
        hash=$(find CMakeLists.txt cmake src -type f -print0 | sort -z | xargs -0 cat | sha256sum)
        echo "hash=${hash:0:16}" >> "$GITHUB_OUTPUT"
        # A key is saved once, so each leg of a matrix, and each attempt, has its own.
        leg=$(printf '%s\n' "$GITHUB_WORKFLOW" "$GITHUB_JOB" "$MATRIX" | sha256sum)
        kernels=softwarp-kernels-${hash:0:16}-${leg:0:16}-
        echo "kernels=$kernels" >> "$GITHUB_OUTPUT"
        echo "SOFTWARP_ACTION_KEY=$kernels$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT" >> "$GITHUB_ENV"
        echo "SOFTWARP_CACHE_DIR=$HOME/.cache/softwarp" >> "$GITHUB_ENV"
        [[ -n $WHEEL ]] || cmake/install-packages build

    - name: Install the wheel
      if: inputs.wheel != ''
      shell: bash
      env:
        WHEEL: ${{ inputs.wheel }}
      run: |
        # Into the job's own Python if that may be changed, so that its pytest has the plug-in.
        [[ $WHEEL == *://* ]] && wanted="softwarp[nvcc] @ $WHEEL" || wanted="$WHEEL[nvcc]"
        python=python3
        if ! $python -m pip install "$wanted"; then
          "$GITHUB_ACTION_PATH/cmake/install-packages" toolkit
          $python -m venv "$RUNNER_TEMP/softwarp"
          python=$RUNNER_TEMP/softwarp/bin/python
          $python -m pip install "$wanted"
        fi
        root=$($python -c 'from softwarp import native; print(native.ROOT)')
        toolkit=$(realpath "$root/../../nvidia/cu13")
        printf '%s\n' "$root/bin" "$toolkit/bin" >> "$GITHUB_PATH"
        echo "LIBRARY_PATH=${LIBRARY_PATH:+$LIBRARY_PATH:}$toolkit/lib:$root/lib/softwarp" >> "$GITHUB_ENV"

    - id: build
      name: Restore the build
      if: inputs.wheel == ''
      uses: actions/cache/restore@v4
      with:
        path: /opt/softwarp
        key: softwarp-build-${{ steps.source.outputs.hash }}

    - name: Build
      if: inputs.wheel == '' && steps.build.outputs.cache-hit != 'true'
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        CUDA_HOME=$(cmake/find-toolkit /opt/softwarp) make install PREFIX=/opt/softwarp

    # At once: at the end of the job it would be saved only if the job had passed.
    - name: Save the build
      if: inputs.wheel == '' && steps.build.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: /opt/softwarp
        key: ${{ steps.build.outputs.cache-primary-key }}

    - name: Restore compiled kernels
      uses: actions/cache@v4
      with:
        path: ${{ env.SOFTWARP_CACHE_DIR }}
        key: ${{ env.SOFTWARP_ACTION_KEY }}
        restore-keys: ${{ steps.source.outputs.kernels }}

    - name: Set the paths of the build
      if: inputs.wheel == ''
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        toolkit=$(cmake/find-toolkit /opt/softwarp)
        printf '%s\n' /opt/softwarp/bin "$toolkit/bin" >> "$GITHUB_PATH"
