name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  checks:
    uses: ./.github/workflows/checks.yaml

  kind:
    uses: ./.github/workflows/kind.yaml

  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - name: Check that the tag is the version
        run: |
          ./dev setup
          version=$(.venv/bin/python -c 'import pilotage; print(pilotage.__version__)')
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "The tag is $GITHUB_REF_NAME, but the version is $version." >&2
            exit 1
          fi
          echo "VERSION=$version" >>"$GITHUB_ENV"
          echo "SOURCE_DATE_EPOCH=$(git log -1 --format=%ct)" >>"$GITHUB_ENV"
      - name: Build the wheel and the source archive
        run: .venv/bin/uv build --out-dir dist
      - uses: azure/setup-helm@v4
      - name: Package the chart
        run: helm lint charts/pilotage && helm package charts/pilotage --destination dist
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - name: Build the image for both architectures
        run: >-
          docker buildx build --file Containerfile --platform linux/amd64,linux/arm64 --provenance=false
          --tag "localhost/pilotage:$VERSION"
          --output "type=oci,dest=dist/pilotage-$VERSION-image.tar,rewrite-timestamp=true" .
      - name: List the checksums
        working-directory: dist
        run: sha256sum pilotage-* >SHA256SUMS
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  publish:
    needs: [checks, kind, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - name: Push the image
        if: vars.IMAGE_REGISTRY != ''
        env:
          REGISTRY: ${{ vars.IMAGE_REGISTRY }}
          USERNAME: ${{ vars.REGISTRY_USERNAME }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          version=${GITHUB_REF_NAME#v}
          printenv PASSWORD | skopeo login --username "$USERNAME" --password-stdin "${REGISTRY%%/*}"
          skopeo copy --all "oci-archive:dist/pilotage-$version-image.tar" "docker://$REGISTRY/pilotage:$version"
      - name: Create the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: >-
          gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag
          --notes "See CHANGELOG.md for what has changed, and how to upgrade."
