// An operator as they were written in 2021. Each CronJob gets an Ingress for its reports, which goes away with it.
package main

import (
	"context"
	"os"

	batch "k8s.io/api/batch/v1beta1"
	core "k8s.io/api/core/v1"
	networking "k8s.io/api/networking/v1beta1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
)

const finalizer = "example.com/reports"

type reconciler struct{ client.Client }

func (r reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	job := &batch.CronJob{}
	if err := r.Get(ctx, request.NamespacedName, job); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	ingress := &networking.Ingress{ObjectMeta: meta.ObjectMeta{Namespace: job.Namespace, Name: job.Name}}
	if job.DeletionTimestamp != nil {
		if err := client.IgnoreNotFound(r.Delete(ctx, ingress)); err != nil {
			return ctrl.Result{}, err
		}
		controllerutil.RemoveFinalizer(job, finalizer)
		return ctrl.Result{}, r.Update(ctx, job)
	}
	if !controllerutil.ContainsFinalizer(job, finalizer) {
		controllerutil.AddFinalizer(job, finalizer)
		return ctrl.Result{}, r.Update(ctx, job)
	}

	_, err := controllerutil.CreateOrUpdate(ctx, r, ingress, func() error {
		ingress.Spec.Backend = &networking.IngressBackend{
			ServiceName: job.Annotations["example.com/service"],
			ServicePort: intstr.FromInt(8080),
		}
		return ctrl.SetControllerReference(job, ingress, r.Scheme())
	})
	if err != nil {
		return ctrl.Result{}, err
	}
	ingress.Status.LoadBalancer.Ingress = []core.LoadBalancerIngress{{Hostname: "reports.example.com"}}
	if err := r.Status().Update(ctx, ingress); err != nil {
		return ctrl.Result{}, err
	}

	before := job.DeepCopy()
	job.Spec.JobTemplate.Spec.Template.Spec.InitContainers[0].Image = "proxy:2"
	return ctrl.Result{}, r.Patch(ctx, job, client.MergeFrom(before))
}

func main() {
	ctrl.SetLogger(zap.New())
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{Namespace: os.Args[1], MetricsBindAddress: "0"})
	if err == nil {
		builder := ctrl.NewControllerManagedBy(manager).For(&batch.CronJob{}).Owns(&networking.Ingress{})
		err = builder.Complete(reconciler{manager.GetClient()})
	}
	if err == nil {
		err = manager.Start(ctrl.SetupSignalHandler())
	}
	if err != nil {
		ctrl.Log.Error(err, "the operator stopped")
		os.Exit(1)
	}
}
