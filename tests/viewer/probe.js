// Runs before OHIF does, and reads back what it shows.

localStorage.setItem('shownTours', '["basicViewerTour"]');

window.probe = {
  viewport() {
    return window.cornerstone?.getEnabledElements()[0]?.viewport;
  },

  // The SOP Instance UID of the image that has been drawn.
  shownUid() {
    const viewport = this.viewport();
    const isDrawn = viewport?.viewportStatus === 'rendered';
    return isDrawn && viewport.csImage?.imageId.match(/instances\/([\d.]+)/)[1];
  },

  // The segment labels of a SEG, and its voxels as [segment, x, y, z] on the images beneath.
  mask(segUid) {
    const displaySet = services.displaySetService.getDisplaySetForSOPInstanceUID(segUid);
    const loaded = services.segmentationService.getSegmentation(displaySet.displaySetInstanceUID);
    if (!loaded) return null;
    const voxels = loaded.representationData.Labelmap.imageIds.flatMap(imageId => {
      const { voxelManager, columns, referencedImageId } = cornerstone.cache.getImage(imageId);
      return [...voxelManager.getScalarData()].flatMap((segment, n) => {
        if (!segment) return [];
        const centre = [(n % columns) + 0.5, Math.floor(n / columns) + 0.5];
        return [[segment, ...cornerstone.utilities.imageToWorldCoords(referencedImageId, centre)]];
      });
    });
    return { labels: Object.values(loaded.segments).map(segment => segment.label), voxels };
  },

  // Where in the patient the arrow with this label points, if it is in view.
  arrowTip(label) {
    const layer = document.querySelector('svg.svg-layer');
    if (!layer?.textContent.includes(label)) return null;
    const { x2, y2 } = layer.querySelector('line');
    return [...this.viewport().canvasToWorld([x2.baseVal.value, y2.baseVal.value])];
  },
};
